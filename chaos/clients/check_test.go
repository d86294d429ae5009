package main

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

const testBound = 100

func setToken(gateway int, from, to time.Duration, value int64) *operation {
	return &operation{action: set, gateway: gateway, from: from, to: to, column: token, operand: value}
}

func add(gateway int, from, to time.Duration, amount int64) *operation {
	return &operation{action: increment, gateway: gateway, from: from, to: to, column: tally, operand: amount}
}

func read(level action, at time.Duration, seen values) *operation {
	return &operation{action: level, from: at, to: at + 1, seen: seen}
}

// Reads go through gateway 0.
func TestVerdicts(t *testing.T) {
	type history = []*operation
	for name, each := range map[string]struct {
		history  history
		final    values
		expected []string
	}{
		"a read during a write sees either value": {
			history{setToken(0, 0, 9, 1), read(strongRead, 2, values{}), read(strongRead, 4, values{1})},
			values{1}, nil},
		"but not the old after the new": {
			history{setToken(0, 0, 9, 1), read(strongRead, 2, values{1}), read(strongRead, 4, values{})},
			values{1}, []string{notLinearizable}},
		"an unknown write may never happen": {
			history{setToken(0, 0, never, 1), add(0, 0, never, 1)},
			values{}, nil},
		"or happen after later ones": {
			history{setToken(0, 0, never, 1), setToken(0, 1, 2, 2), read(strongRead, 3, values{2}),
				read(boundedRead, 500, values{1})},
			values{1}, nil},
		"but not be undone": {
			history{add(0, 0, never, 1), read(strongRead, 3, values{0, 1})},
			values{}, []string{notLinearizable}},
		"nor be seen before it began": {
			history{read(strongRead, 0, values{1}), setToken(0, 5, never, 1)},
			values{1}, []string{notLinearizable}},
		"nor happen twice": {
			history{add(0, 0, never, 4)},
			values{0, 8}, []string{notLinearizable, doubled}},
		"an increment's reply is checked": {
			history{add(0, 0, 1, 1),
				{action: increment, from: 2, to: 3, column: tally, operand: 4, seen: values{0, 4}}},
			values{0, 5}, []string{notLinearizable}},
		"a lost increment": {
			history{add(0, 0, 1, 1), add(0, 0, 1, 4)},
			values{0, 4}, []string{notLinearizable, lost}},
		"a lost set": {
			history{setToken(0, 0, 1, 1), setToken(0, 2, 3, 2)},
			values{1}, []string{notLinearizable, lost}},
		"a bounded read may miss another gateway's write": {
			history{setToken(1, 0, 1, 1), read(boundedRead, 1+testBound, values{})},
			values{1}, nil},
		"but not past the bound": {
			history{setToken(1, 0, 1, 1), setToken(1, 2, 3, 2), read(boundedRead, 4+testBound, values{1})},
			values{2}, []string{pastBound}},
		"nor its own gateway's": {
			history{add(0, 0, 1, 1), read(boundedRead, 2, values{})},
			values{0, 1}, []string{ownWriteMissed}},
		"nor show a write before SELECT does": {
			history{add(0, 0, 9, 1), read(boundedRead, 2, values{0, 1}), read(strongRead, 4, values{})},
			values{0, 1}, []string{ahead}},
		"nor count an increment twice": {
			history{add(0, 0, 1, 1), read(boundedRead, 2, values{0, 2})},
			values{0, 1}, []string{neverWritten}},
	} {
		c := checker{testBound, map[string]*violation{}}
		c.check(&row{table: &table{}, history: each.history}, read(strongRead, 1000, each.final))
		if found := slices.Sorted(maps.Keys(c.violations)); !slices.Equal(found, each.expected) {
			t.Errorf("%s: found %q, expected %q", name, found, each.expected)
		}
	}
}

func TestLeavingOutReadsChangesNoVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	object := []int{token, tally, note}
	verdicts := map[bool]int{}
	for range 5000 {
		history := []*operation{setToken(0, 3, 9, 1), setToken(0, 8, 14, 2)}
		for range 5 {
			from := time.Duration(random.IntN(15))
			seen := values{int64(from+time.Duration(random.IntN(6))) / 7}
			history = append(history, &operation{from: from, to: from + time.Duration(random.IntN(6)), seen: seen})
		}
		whole := strongHistory(history)
		expected := porcupine.CheckOperations(model(object), whole)
		verdicts[expected]++
		if porcupine.CheckOperations(model(object), only(object, whole)) != expected {
			t.Fatal(history)
		}
	}
	if min(verdicts[true], verdicts[false]) < 200 {
		t.Fatal("too one-sided: ", verdicts)
	}
}
