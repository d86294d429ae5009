package example;

import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping(path = "/actors/{id}", produces = "text/plain")
class ActorController {
  private final Actors actors;

  ActorController(Actors actors) {
    this.actors = actors;
  }

  @GetMapping
  ResponseEntity<String> name(@PathVariable int id) {
    return ResponseEntity.ofNullable(actors.name(id));
  }

  @PutMapping
  ResponseEntity<String> rename(@PathVariable int id, @RequestParam String name) {
    return ResponseEntity.ofNullable(actors.rename(id, name));
  }

  @DeleteMapping
  void delete(@PathVariable int id) {
    actors.delete(id);
  }
}
