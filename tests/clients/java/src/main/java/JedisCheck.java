import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.Transaction;
import redis.clients.jedis.csc.CacheConfig;

final class JedisCheck extends Check {
  private final HostAndPort address;
  private final JedisClientConfig config;
  private final Jedis jedis;

  JedisCheck(int port, boolean resp3) {
    address = new HostAndPort(HOST, port);
    config =
        DefaultJedisClientConfig.builder()
            .protocol(resp3 ? RedisProtocol.RESP3 : RedisProtocol.RESP2)
            .timeoutMillis(PATIENCE_S * 1000)
            .build();
    jedis = connect();
  }

  @Override
  void plainKeys() throws Exception {
    Pipeline pipeline = jedis.pipelined();
    pipeline.set("text", "a");
    pipeline.append("text", "b");
    pipeline.zadd("ranks", 1.5, "x");
    pipeline.zscore("ranks", "x");
    expect(List.of("OK", 2L, 1L, 1.5), pipeline.syncAndReturnAll());
    expect("ab", jedis.evalsha(jedis.scriptLoad("return redis.call('GET', KEYS[1])"), 1, "text"));

    expect(null, incrementUnless(() -> connect().set("count", "7")));
    expect(List.of(8L), incrementUnless(() -> {}));

    var popped = CompletableFuture.supplyAsync(() -> connect().blpop(PATIENCE_S, "jobs"));
    eventually("BLPOP to block", () -> jedis.info("clients").contains("blocked_clients:1"));
    jedis.rpush("jobs", "job");
    expect(List.of("jobs", "job"), popped.get());

    var heard = new CompletableFuture<String>();
    var listener =
        new JedisPubSub() {
          @Override
          public void onMessage(String channel, String message) {
            heard.complete(message);
            unsubscribe();
          }
        };
    new Thread(() -> connect().subscribe(listener, "news")).start();
    eventually("a subscriber", () -> jedis.publish("news", "hello") == 1);
    expect("hello", heard.get(PATIENCE_S, TimeUnit.SECONDS));
  }

  @Override
  void mappedKey() {
    expect(ROW, jedis.hgetAll(KEY));
    expect(Map.of(), jedis.hgetAll("person:2"));
    jedis.hset(KEY, "name", "Grace");
    expect(37L, jedis.hincrBy(KEY, "age", 1));
    expectRejection(() -> jedis.hset(KEY, "age", "-1"));
    expect(List.of("Grace", "37"), jedis.hmget(KEY, "name", "age"));
  }

  @Override
  void localCopy() throws Exception {
    RedisClient caching =
        RedisClient.builder()
            .hostAndPort(address)
            .clientConfig(config)
            .cacheConfig(CacheConfig.builder().build())
            .build();
    expectInvalidation(() -> caching.hget(KEY, "name"));
  }

  private List<Object> incrementUnless(Runnable meanwhile) {
    jedis.watch("count");
    meanwhile.run();
    Transaction transaction = jedis.multi();
    transaction.incr("count");
    return transaction.exec();
  }

  private Jedis connect() {
    return new Jedis(address, config);
  }
}
