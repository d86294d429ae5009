import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Pipeline;

/**
 * Debezium's embedded engine, writing a hash for each row of `orders` as cheaply as it can: records
 * are never serialised, and a batch is one Redis pipeline with no transaction and no checkpoint.
 *
 * <p>A line on standard input names a properties file and starts an engine; the next line stops it.
 * One JVM thus serves many runs, and stays warm.
 */
public final class Peer implements DebeziumEngine.ChangeConsumer<RecordChangeEvent<SourceRecord>> {
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss");

  private final Jedis redis;
  private long snapshotRows;

  private Peer(Jedis redis) {
    this.redis = redis;
  }

  public static void main(String[] args) throws Exception {
    var commands = new BufferedReader(new InputStreamReader(System.in));
    for (String file; (file = commands.readLine()) != null; ) {
      var settings = new Properties();
      try (var reader = new FileReader(file)) {
        settings.load(reader);
      }
      runUntilNextLine(settings, commands);
    }
  }

  private static void runUntilNextLine(Properties settings, BufferedReader commands)
      throws Exception {
    int port = Integer.parseInt(settings.getProperty("redis.port"));
    try (var redis = new Jedis(settings.getProperty("redis.host"), port, 60_000)) {
      var peer = new Peer(redis);
      var engine =
          DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
              .using(settings)
              .using(Peer::exitOnFailure)
              .notifying(peer)
              .build();
      var thread = new Thread(engine);
      thread.start();
      commands.readLine();
      engine.close();
      thread.join();
      System.out.println("stopped; snapshot rows: " + peer.snapshotRows);
    }
  }

  private static void exitOnFailure(boolean success, String message, Throwable error) {
    if (!success) {
      System.err.println(message);
      Runtime.getRuntime().halt(1);
    }
  }

  @Override
  public void handleBatch(
      List<RecordChangeEvent<SourceRecord>> events,
      DebeziumEngine.RecordCommitter<RecordChangeEvent<SourceRecord>> committer)
      throws InterruptedException {
    if (events.isEmpty()) {
      return;
    }
    try (Pipeline pipeline = redis.pipelined()) {
      for (var event : events) {
        write(event.record(), pipeline);
      }
    }
    // The last offset covers the batch.
    committer.markProcessed(events.get(events.size() - 1));
    committer.markBatchFinished();
  }

  private void write(SourceRecord record, Pipeline pipeline) {
    if (!(record.value() instanceof Struct change) || change.schema().field("op") == null) {
      return;
    }
    // Freshet's barriers on the same database come as logical messages.
    if (change.getString("op").equals("m")) {
      return;
    }
    if (change.getString("op").equals("r")) {
      snapshotRows++;
    }
    String key = "orders:" + ((Struct) record.key()).get("id");
    Struct row = change.getStruct("after");
    if (row == null) {
      pipeline.del(key);
      return;
    }
    Map<String, String> fields = new LinkedHashMap<>();
    for (Field field : row.schema().fields()) {
      fields.put(field.name(), text(field, row.get(field)));
    }
    pipeline.hset(key, fields);
  }

  /** The table has no NULL, and no fraction of a second. */
  private static String text(Field field, Object value) {
    if ("io.debezium.time.Timestamp".equals(field.schema().name())) {
      return TIME.format(LocalDateTime.ofEpochSecond((Long) value / 1000, 0, ZoneOffset.UTC));
    }
    return value.toString();
  }
}
