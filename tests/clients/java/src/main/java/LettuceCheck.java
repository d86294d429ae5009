import io.lettuce.core.ClientOptions;
import io.lettuce.core.KeyValue;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.RedisURI;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.TrackingArgs;
import io.lettuce.core.TransactionResult;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.api.sync.RedisCommands;
import io.lettuce.core.protocol.ProtocolVersion;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import io.lettuce.core.support.caching.CacheAccessor;
import io.lettuce.core.support.caching.ClientSideCaching;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

final class LettuceCheck extends Check {
  private final RedisClient client;
  private final StatefulRedisConnection<String, String> connection;
  private final RedisCommands<String, String> redis;

  LettuceCheck(int port, boolean resp3) {
    client = RedisClient.create(RedisURI.create(HOST, port));
    client.setOptions(
        ClientOptions.builder()
            .protocolVersion(resp3 ? ProtocolVersion.RESP3 : ProtocolVersion.RESP2)
            .autoReconnect(false)
            .build());
    connection = client.connect();
    redis = connection.sync();
  }

  @Override
  void plainKeys() throws Exception {
    List<RedisFuture<Long>> counts = new ArrayList<>();
    for (int i = 0; i < 1000; i++) counts.add(connection.async().incr("sum"));
    for (int i = 0; i < 1000; i++) expect(i + 1L, counts.get(i).get());
    String script = redis.scriptLoad("return redis.call('GET', KEYS[1])");
    expect("1000", redis.evalsha(script, ScriptOutputType.VALUE, "sum"));
    redis.zadd("ranks", 1.5, "x");
    expect(1.5, connection.reactive().zscore("ranks", "x").block());

    expect(true, incrementUnless(() -> client.connect().sync().set("count", "7")).wasDiscarded());
    expect(8L, incrementUnless(() -> {}).get(0));

    var popped = client.connect().async().blpop(PATIENCE_S, "jobs");
    eventually("BLPOP to block", () -> redis.info("clients").contains("blocked_clients:1"));
    redis.rpush("jobs", "job");
    expect(KeyValue.just("jobs", "job"), popped.get());

    var heard = new CompletableFuture<String>();
    var subscriber = client.connectPubSub();
    subscriber.addListener(
        new RedisPubSubAdapter<>() {
          @Override
          public void message(String channel, String message) {
            heard.complete(message);
          }
        });
    subscriber.sync().subscribe("news");
    expect(1L, redis.publish("news", "hello"));
    expect("hello", heard.get(PATIENCE_S, TimeUnit.SECONDS));
  }

  @Override
  void mappedKey() throws Exception {
    // Lettuce pipelines all that it sends, so replies behind a miss or a commit must stay in order.
    var async = connection.async();
    var row = async.hgetall(KEY);
    var echo = async.echo("behind the miss");
    async.hset(KEY, "name", "Grace");
    var age = async.hincrby(KEY, "age", 1);
    var name = async.hget(KEY, "name");
    expect(ROW, row.get());
    expect("behind the miss", echo.get());
    expect(37L, age.get());
    expect("Grace", name.get());
    expect(Map.of(), redis.hgetall("person:2"));
    expectRejection(() -> redis.hset(KEY, "age", "-1"));
  }

  // Lettuce's cache holds only strings, hence the JSON entry.
  @Override
  void localCopy() throws Exception {
    var cache =
        ClientSideCaching.enable(
            CacheAccessor.forMap(new ConcurrentHashMap<String, String>()),
            client.connect(),
            TrackingArgs.Builder.enabled());
    expectInvalidation(() -> cache.get("name:1").replaceAll("\\{\"name\":\"(.*)\"}", "$1"));
  }

  private TransactionResult incrementUnless(Runnable meanwhile) {
    redis.watch("count");
    meanwhile.run();
    redis.multi();
    redis.incr("count");
    return redis.exec();
  }
}
