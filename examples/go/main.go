// Prints an actor's name, loading it only if no other caller has: go run . ACTOR_ID
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	_ "github.com/lib/pq"
	"github.com/redis/go-redis/v9"
)

// fetch returns the value of key, or nil if it has none.
func fetch(ctx context.Context, cache *redis.Client, key string, load func() (*string, error)) (*string, error) {
	reply, err := cache.Do(ctx, "FRESHET.FETCH", key).StringSlice()
	if err != nil || reply[0] == "empty" {
		return nil, err
	}
	if reply[0] != "lease" {
		return &reply[1], nil
	}
	value, err := load()
	switch {
	case err != nil:
		return nil, errors.Join(err, cache.Do(ctx, "FRESHET.RELEASE", key, reply[1]).Err())
	case value == nil:
		return nil, cache.Do(ctx, "FRESHET.FILL", key, reply[1]).Err()
	default:
		return value, cache.Do(ctx, "FRESHET.FILL", key, reply[1], *value, "EX", 600).Err()
	}
}

func loadName(ctx context.Context, id int) (name *string, err error) {
	fmt.Fprintln(os.Stderr, "loading")
	database, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		return nil, err
	}
	defer database.Close()
	err = database.QueryRowContext(ctx, "SELECT name FROM actor WHERE actor_id = $1", id).Scan(&name)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return name, err
}

func main() {
	id, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		log.Fatal("give an actor's id")
	}
	port := os.Getenv("GATEWAY_PORT")
	if port == "" {
		port = "6380"
	}
	// FETCH waits while another caller loads, which may take longer than the default timeout.
	gateway := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port, ReadTimeout: 30 * time.Second})
	ctx := context.Background()
	name, err := fetch(ctx, gateway, fmt.Sprint("name:", id), func() (*string, error) { return loadName(ctx, id) })
	switch {
	case err != nil:
		log.Fatal(err)
	case name == nil:
		fmt.Println("no such actor")
	default:
		fmt.Println(*name)
	}
}
