package example;

import org.springframework.cache.annotation.CacheConfig;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Repository;

/** Spring keeps each name in Redis at {@code actors::<id>}. */
@Repository
@CacheConfig(cacheNames = "actors")
public class Actors {
  private final JdbcClient sql;

  Actors(JdbcClient sql) {
    this.sql = sql;
  }

  @Cacheable
  public String name(int id) {
    return sql.sql("SELECT name FROM actor WHERE actor_id = ?")
        .param(id)
        .query(String.class)
        .optional()
        .orElse(null);
  }

  @CachePut(key = "#id")
  public String rename(int id, String name) {
    int rows = sql.sql("UPDATE actor SET name = ? WHERE actor_id = ?").params(name, id).update();
    return rows == 0 ? null : name;
  }

  @CacheEvict
  public void delete(int id) {
    sql.sql("DELETE FROM actor WHERE actor_id = ?").param(id).update();
  }
}
