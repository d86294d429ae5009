import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.redisson.Redisson;
import org.redisson.api.BatchOptions;
import org.redisson.api.RBatch;
import org.redisson.api.RLocalCachedMap;
import org.redisson.api.RMap;
import org.redisson.api.RMapCache;
import org.redisson.api.RTransaction;
import org.redisson.api.RedissonClient;
import org.redisson.api.TransactionOptions;
import org.redisson.api.options.ClientSideCachingOptions;
import org.redisson.api.options.LocalCachedMapOptions;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.Protocol;

final class RedissonCheck extends Check {
  private final RedissonClient one;
  private final RedissonClient other;

  RedissonCheck(int port, boolean resp3) {
    Config config = new Config();
    config.setCodec(StringCodec.INSTANCE).setProtocol(resp3 ? Protocol.RESP3 : Protocol.RESP2);
    config
        .useSingleServer()
        .setAddress("redis://" + HOST + ":" + port)
        .setTimeout(PATIENCE_S * 1000)
        .setRetryAttempts(0);
    one = Redisson.create(config);
    other = Redisson.create(config);
  }

  @Override
  void plainKeys() throws Exception {
    for (var strategy :
        List.of(
            LocalCachedMapOptions.SyncStrategy.INVALIDATE,
            LocalCachedMapOptions.SyncStrategy.UPDATE)) {
      localCachedMap(strategy);
    }
    mapCache();
    topic();
    queues();
    for (var mode : BatchOptions.ExecutionMode.values()) batch(mode);
    transactions();
  }

  // RMap's own writes are scripts, which may not write mapped keys, except for these two.
  @Override
  void mappedKey() {
    RMap<String, String> person = one.getMap(KEY);
    expect(ROW, person.readAllMap());
    expect(false, one.getMap("person:2").isExists());
    person.fastPut("name", "Grace");
    person.putAll(Map.of("age", "37"));
    expectRejection(() -> person.fastPut("age", "-1"));
    expect(Map.of("name", "Grace", "age", "37"), person.getAll(Set.of("name", "age")));
  }

  @Override
  void localCopy() throws Exception {
    RMap<String, String> person =
        other.getClientSideCaching(ClientSideCachingOptions.defaults()).getMap(KEY);
    expectInvalidation(() -> person.get("name"));
  }

  private void localCachedMap(LocalCachedMapOptions.SyncStrategy strategy) throws Exception {
    var options = LocalCachedMapOptions.<String, String>name("local " + strategy);
    RLocalCachedMap<String, String> writer = one.getLocalCachedMap(options.syncStrategy(strategy));
    RLocalCachedMap<String, String> reader = other.getLocalCachedMap(options);
    writer.put("k", "old");
    eventually(
        "a local copy", () -> reader.get("k").equals("old") && reader.cachedKeySet().contains("k"));
    writer.put("k", "new");
    eventually("the local copy to change", () -> reader.get("k").equals("new"));
  }

  private void mapCache() throws Exception {
    RMapCache<String, String> cache = one.getMapCache("cache");
    cache.put("lasting", "a", 1, TimeUnit.HOURS);
    cache.put("brief", "b", 50, TimeUnit.MILLISECONDS);
    eventually("an entry to expire", () -> cache.get("brief") == null);
    expect(Map.of("lasting", "a"), other.getMapCache("cache").readAllMap());
  }

  private void topic() throws Exception {
    var heard = new CompletableFuture<String>();
    other.getTopic("news").addListener(String.class, (channel, text) -> heard.complete(text));
    expect(1L, one.getTopic("news").publish("hello"));
    expect("hello", heard.get(PATIENCE_S, TimeUnit.SECONDS));
  }

  private void queues() throws Exception {
    var taken = other.getBlockingQueue("jobs").takeAsync();
    one.getQueue("jobs").addAll(List.of("first", "second"));
    expect("first", taken.get(PATIENCE_S, TimeUnit.SECONDS));
    expect("second", one.getQueue("jobs").poll());
    expect(null, one.getQueue("jobs").poll());
  }

  private void batch(BatchOptions.ExecutionMode mode) {
    RBatch batch = one.createBatch(BatchOptions.defaults().executionMode(mode));
    batch.getAtomicLong("count " + mode).addAndGetAsync(5);
    batch.getMap("map " + mode).fastPutAsync("k", "v");
    batch.getMap("map " + mode).getAsync("k");
    expect(List.of(5L, true, "v"), batch.execute().getResponses());
  }

  private void transactions() {
    RTransaction kept = one.createTransaction(TransactionOptions.defaults());
    kept.getMap("ledger").put("k", "kept");
    kept.getBucket("total").set("1");
    expect(null, other.getMap("ledger").get("k"));
    kept.commit();

    RTransaction undone = one.createTransaction(TransactionOptions.defaults());
    undone.getMap("ledger").put("k", "undone");
    undone.rollback();
    expect("kept", other.getMap("ledger").get("k"));
    expect("1", other.getBucket("total").get());
  }
}
