package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gomodule/redigo/redis"
)

const replyTimeout = 3 * time.Second

// A connection that is made again after it breaks, and never repeats a command.
type link struct {
	address string
	level   string // Empty for the default.
	conn    redis.Conn
}

func (l *link) connect() error {
	if l.conn != nil && l.conn.Err() == nil {
		return nil
	}
	l.close()
	conn, err := redis.Dial("tcp", l.address, redis.DialReadTimeout(replyTimeout))
	if err != nil {
		return err
	}
	if l.level != "" {
		if _, err := conn.Do("FRESHET.CONSISTENCY", l.level); err != nil {
			conn.Close()
			return err
		}
	}
	l.conn = conn
	return nil
}

func (l *link) do(command string, arguments ...any) (any, error) {
	if err := l.connect(); err != nil {
		return nil, err
	}
	return l.conn.Do(command, arguments...)
}

func (l *link) close() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

// One user of one gateway. It reads and writes on different connections.
type gatewayClient struct {
	*workload
	random         *rand.Rand
	gateway        int
	reader, writer link
}

// Each table has two entries, and a row is reached by either.
func (c *gatewayClient) pickKey(table string, id int) (entry, key string) {
	entry = table + [...]string{":all", ":on_demand"}[c.random.IntN(2)]
	return entry, fmt.Sprint(entry, ":", id)
}

func (c *gatewayClient) read(r *row, level action) error {
	entry, key := c.pickKey(r.table.name, r.id)
	read := &operation{action: level, gateway: c.gateway, entry: entry}
	return c.perform(r, read, func() error {
		if c.random.IntN(2) == 0 {
			fields, err := redis.Int64Map(c.reader.do("HGETALL", key))
			for column, name := range columnNames {
				read.seen[column] = fields[name]
			}
			return err
		}
		fields, err := redis.Int64s(c.reader.do("HMGET", redis.Args{key}.AddFlat(columnNames[:])...))
		copy(read.seen[:], fields)
		return err
	})
}

// Writes, and reads the row back at the bounded level.
func (c *gatewayClient) write(t *table) error {
	if err := c.writer.connect(); err != nil {
		return err
	}
	if t.behind {
		c.queueing.RLock()
		defer c.queueing.RUnlock()
	}
	write := c.newWrite(c.gateway, [...]int{token, tally}[c.random.IntN(2)])
	r := t.rowToWrite(c.random, write)
	var key string
	write.entry, key = c.pickKey(t.name, r.id)
	err := c.perform(r, write, func() error {
		command := map[action]string{set: "HSET", increment: "HINCRBY"}[write.action]
		reply, err := redis.Int64(c.writer.do(command, key, columnNames[write.column], write.operand))
		if write.action == increment && !t.behind {
			write.seen[tally] = reply
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.read(r, boundedRead)
}

// Makes misses, whose fills race with the writes: by evicting a row, and on rows that come and go.
func (c *gatewayClient) disturb(t *table) error {
	_, key := c.pickKey(t.name, t.rowToRead(c.random).id)
	if _, err := c.writer.do("DEL", key); err != nil {
		return err
	}
	_, key = c.pickKey("churn", c.random.IntN(churnRows))
	_, err := c.reader.do("HGETALL", key)
	return err
}
