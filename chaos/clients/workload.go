package main

import (
	"database/sql"
	"log"
	"math/bits"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

const (
	thinkTime = time.Millisecond // Keeps the quick kinds of request from crowding out the others.
	retryTime = 20 * time.Millisecond
)

type workload struct {
	settings
	database        atomic.Pointer[sql.DB]
	through, behind *table
	start           time.Time
	running         atomic.Int64 // Clients.
	seeds           *rand.Rand
	stopping        atomic.Bool
	lastValue       atomic.Int64
	served          atomic.Int64 // Operations that succeeded through a gateway.
	queueing        sync.RWMutex // Held for reading during each write-behind write.

	errorsMutex sync.Mutex
	errors      map[string]uint // By their text, with the numbers taken out.
}

// Each client does one kind of thing, so a fault that blocks writers leaves the readers reading.
func (w *workload) startClients() {
	for gateway := range w.Gateways {
		for _, t := range []*table{w.through, w.behind} {
			w.startGatewayClients(gateway, t)
		}
	}
	for _, t := range []*table{w.through, w.through, w.behind} {
		c := w.newSQLClient()
		w.repeat(5*thinkTime, func() error { return c.write(t) })
	}
	reader, churner := w.newSQLClient(), w.newSQLClient()
	w.repeat(2*thinkTime, func() error { return reader.read(w.through) })
	w.repeat(10*thinkTime, churner.churn)
}

// Many that wait for the database, so that they share barriers and commits.
func (w *workload) startGatewayClients(gateway int, t *table) {
	for level, count := range []int{strongRead: 24, boundedRead: 2} {
		for range count {
			c := w.newGatewayClient(gateway, action(level))
			w.repeat(thinkTime, func() error { return c.read(t.rowToRead(c.random), action(level)) })
		}
	}
	writers := 20
	if t.behind {
		writers = 6
	}
	for range writers {
		c := w.newGatewayClient(gateway, boundedRead)
		w.repeat(thinkTime, func() error { return c.write(t) })
	}
	c := w.newGatewayClient(gateway, boundedRead)
	w.repeat(20*thinkTime, func() error { return c.disturb(t) })
}

// Each client ends with its next success, so this is true once all have been served again.
func (w *workload) stopClients() bool {
	w.stopping.Store(true)
	return w.running.Load() == 0
}

func (w *workload) newGatewayClient(gateway int, level action) *gatewayClient {
	name := map[action]string{strongRead: "strong", boundedRead: "bounded"}[level]
	if w.Eventual {
		name = "eventual"
	}
	address := w.Gateways[gateway]
	return &gatewayClient{w, w.newRandom(), gateway, link{address: address, level: name}, link{address: address}}
}

func (w *workload) newSQLClient() *sqlClient { return &sqlClient{w, w.newRandom()} }

func (w *workload) newRandom() *rand.Rand { return rand.New(rand.NewPCG(w.Seed, w.seeds.Uint64())) }

func (w *workload) repeat(pause time.Duration, step func() error) {
	w.running.Add(1)
	go func() {
		defer w.running.Add(-1)
		for {
			last := w.stopping.Load()
			err := step()
			if err == nil && last {
				return
			}
			if err != nil {
				w.noteError(err)
				time.Sleep(retryTime)
			}
			time.Sleep(pause + w.rest())
		}
	}()
}

// Uneven, so that slow clients do not move in step.
func (w *workload) rest() time.Duration {
	return time.Duration(2*rand.Float64()*float64(w.PauseMs)) * time.Millisecond
}

var numbers = regexp.MustCompile(`[0-9]+`)

// Logs an error the first time that it comes, and whenever its count has doubled.
func (w *workload) noteError(err error) {
	text := numbers.ReplaceAllString(err.Error(), "N")
	w.errorsMutex.Lock()
	defer w.errorsMutex.Unlock()
	if w.errors[text]++; bits.OnesCount(w.errors[text]) == 1 {
		log.Printf("%d times: %v", w.errors[text], err)
	}
}

func (w *workload) newWrite(gateway, column int) *operation {
	if column == tally {
		return &operation{action: increment, gateway: gateway, column: column}
	}
	return &operation{action: set, gateway: gateway, column: column, operand: w.lastValue.Add(1)}
}

// Times `request` and records it. Whatever its error says, a failed write may still take effect.
func (w *workload) perform(r *row, o *operation, request func() error) error {
	o.from = time.Since(w.start)
	err := request()
	o.to = time.Since(w.start)
	switch {
	case err == nil && o.gateway != direct:
		w.served.Add(1)
	case err != nil && o.isWrite():
		o.to = never
	case err != nil:
		return err
	}
	r.record(o)
	return err
}
