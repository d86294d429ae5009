import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;

/**
 * Uses one client library through a gateway: {@code Check LIBRARY PORT PROTOCOL}. Its dialogue with
 * the test is described in tests/test_clients.py.
 */
abstract class Check {
  static final String HOST = "127.0.0.1";
  static final String KEY = "person:1";
  static final Map<String, String> ROW = Map.of("id", "1", "name", "Ada", "age", "36");
  static final int PATIENCE_S = 20;

  private static final BufferedReader ANSWERS =
      new BufferedReader(new InputStreamReader(System.in));

  public static void main(String[] arguments) {
    int port = Integer.parseInt(arguments[1]);
    boolean resp3 = arguments[2].equals("3");
    // The libraries' threads would keep the JVM alive, so both outcomes exit.
    try {
      Check check =
          switch (arguments[0]) {
            case "jedis" -> new JedisCheck(port, resp3);
            case "lettuce" -> new LettuceCheck(port, resp3);
            case "redisson" -> new RedissonCheck(port, resp3);
            default -> throw new IllegalArgumentException("no such library: " + arguments[0]);
          };
      check.plainKeys();
      check.mappedKey();
      if (resp3) check.localCopy();
      System.exit(0);
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }

  /** The library's own features, on keys that no entry maps. */
  abstract void plainKeys() throws Exception;

  /** Loads the row by a miss, and leaves it as (1, 'Grace', 37). */
  abstract void mappedKey() throws Exception;

  /** Calls {@link #expectInvalidation} with a reader that has the library's tracking cache. */
  abstract void localCopy() throws Exception;

  static void expectInvalidation(Callable<String> readName) throws Exception {
    // A write's own invalidation may still be on its way, so the copy need not last at first.
    eventually(
        "a read that Redis does not see",
        () -> {
          String before = ask("reads");
          expect("Grace", readName.call());
          return before.equals(ask("reads"));
        });
    ask("sql UPDATE person SET name = 'Edsger'");
    eventually("the commit to reach the local copy", () -> readName.call().equals("Edsger"));
  }

  static String ask(String question) throws IOException {
    System.out.println(question);
    return ANSWERS.readLine();
  }

  static void expect(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError("expected " + expected + ", got " + actual);
    }
  }

  /** The action sets an age below zero, which the table's constraint forbids. */
  static void expectRejection(Runnable action) {
    try {
      action.run();
    } catch (RuntimeException error) {
      if (String.valueOf(error.getMessage()).contains("age_is_natural")) return;
      throw error;
    }
    throw new AssertionError("a write that breaks a constraint succeeded");
  }

  static void eventually(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + PATIENCE_S * 1_000_000_000L;
    while (!condition.call()) {
      if (System.nanoTime() > deadline) throw new AssertionError("waited too long for " + what);
      Thread.sleep(5);
    }
  }
}
