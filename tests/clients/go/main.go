// Uses go-redis through a gateway: `check PORT PROTOCOL`. Its dialogue with the test is described
// in tests/test_clients.py.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	key      = "person:1"
	patience = 20 * time.Second
)

var (
	ctx     = context.Background()
	answers = bufio.NewScanner(os.Stdin)
)

func main() {
	options := redis.Options{
		Addr:        "127.0.0.1:" + os.Args[1],
		Protocol:    must(strconv.Atoi(os.Args[2])),
		ReadTimeout: patience,
		MaxRetries:  -1,
	}
	client := redis.NewClient(&options)
	plainKeys(client)
	mappedKey(client)
	if options.Protocol == 3 {
		localCopy(options)
	}
}

func plainKeys(client *redis.Client) {
	pipeline := client.Pipeline()
	pipeline.Set(ctx, "text", "a", time.Hour)
	length := pipeline.Append(ctx, "text", "b")
	pipeline.ZAdd(ctx, "ranks", redis.Z{Score: 1.5, Member: "x"})
	ranks := pipeline.ZRangeWithScores(ctx, "ranks", 0, -1)
	must(pipeline.Exec(ctx))
	expect(int64(2), length.Val())
	expect([]redis.Z{{Score: 1.5, Member: "x"}}, ranks.Val())

	// Run tries EVALSHA first, and needs to see NOSCRIPT.
	script := redis.NewScript("return redis.call('GET', KEYS[1])")
	expect("ab", must(script.Run(ctx, client, []string{"text"}).Text()))

	expect(redis.TxFailedErr, incrementUnless(client, func() { client.Set(ctx, "count", 7, 0) }))
	expect(nil, incrementUnless(client, func() {}))
	expect(8, must(client.Get(ctx, "count").Int()))

	popped := make(chan []string)
	go func() { popped <- must(client.BLPop(ctx, patience, "jobs").Result()) }()
	eventually("BLPOP to block", func() bool {
		return strings.Contains(client.Info(ctx, "clients").Val(), "blocked_clients:1")
	})
	client.RPush(ctx, "jobs", "job")
	expect([]string{"jobs", "job"}, <-popped)

	subscriber := client.Subscribe(ctx, "news")
	must(subscriber.Receive(ctx))
	expect(int64(1), must(client.Publish(ctx, "news", "hello").Result()))
	expect("hello", must(subscriber.ReceiveMessage(ctx)).Payload)
}

func incrementUnless(client *redis.Client, meanwhile func()) error {
	return client.Watch(ctx, func(tx *redis.Tx) error {
		meanwhile()
		_, err := tx.TxPipelined(ctx, func(queue redis.Pipeliner) error {
			return queue.Incr(ctx, "count").Err()
		})
		return err
	}, "count")
}

func mappedKey(client *redis.Client) {
	row := map[string]string{"id": "1", "name": "Ada", "age": "36"}
	expect(row, must(client.HGetAll(ctx, key).Result()))
	expect(redis.Nil, client.HGet(ctx, "person:2", "name").Err())

	transaction := client.TxPipeline()
	transaction.HSet(ctx, key, "name", "Grace")
	age := transaction.HIncrBy(ctx, key, "age", 1)
	must(transaction.Exec(ctx))
	expect(int64(37), age.Val())

	rejection := client.HSet(ctx, key, "age", -1).Err()
	if !strings.Contains(fmt.Sprint(rejection), "age_is_natural") {
		panic(fmt.Sprint("expected the constraint's name, got ", rejection))
	}
	expect([]any{"Grace", "37"}, must(client.HMGet(ctx, key, "name", "age").Result()))
}

func localCopy(options redis.Options) {
	options.ClientSideCacheConfig = &redis.ClientSideCacheConfig{MaxEntries: 100}
	client := redis.NewClient(&options)
	name := func() string { return must(client.HGet(ctx, key, "name").Result()) }
	eventually("a read that Redis does not see", func() bool {
		before := ask("reads")
		expect("Grace", name())
		return before == ask("reads")
	})
	ask("sql UPDATE person SET name = 'Edsger'")
	eventually("the commit to reach the local copy", func() bool { return name() == "Edsger" })
}

func ask(question string) string {
	fmt.Println(question)
	answers.Scan()
	return answers.Text()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(expected, actual any) {
	if !reflect.DeepEqual(expected, actual) {
		panic(fmt.Sprintf("expected %#v, got %#v", expected, actual))
	}
}

func eventually(what string, condition func() bool) {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("waited too long for " + what)
		}
	}
}
