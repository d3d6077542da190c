// Blocks a thread in the way that its argument names, and prints what runtime.Callers sees there.
// With "once" it waits for ever; otherwise it waits again and again.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

var (
	pause   = 20 * time.Millisecond
	printed bool
	turns   int
	scenes  = map[string]func(){
		"syscall": throughWrapper,
		"child":   runChild,
		"deep":    func() { recurse(5000) },
		"clock":   readClock,
		"parked":  parkOnly,
	}
)

// Gives the length of a wait, and the first time prints the stack of the line that asks.
//
//go:noinline
func traced() time.Duration {
	if printed {
		return pause
	}
	printed = true
	addresses := make([]uintptr, 64)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	var rows []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		rows = append(rows, fmt.Sprintf("[%q,%q,%d]", frame.Function, frame.File, frame.Line))
	}
	fmt.Printf("ready [%s]\n", strings.Join(rows, ","))
	return pause
}

//go:noinline
func sleepInKernel(length time.Duration) {
	left := syscall.NsecToTimespec(int64(length))
	for syscall.Nanosleep(&left, &left) != nil {
	}
}

//go:noinline
func block() {
	sleepInKernel(traced()) // mark: syscall
}

func inlinedInner() { block() }

func inlinedOuter() { inlinedInner() }

//go:noinline
func generic[T any](T) { inlinedOuter() }

type service struct{ a, b int }

//go:noinline
func (s service) Serve() { generic(s.a) }

// Calling a method of a value through an interface goes through a wrapper.
var server interface{ Serve() } = service{}

func throughWrapper() { server.Serve() }

func runChild() {
	_ = exec.Command("sleep", fmt.Sprint(traced().Seconds())).Run() // mark: child
}

//go:noinline
func recurse(depth int) {
	if depth == 0 {
		block()
		return
	}
	recurse(depth - 1)
}

// Never blocks, and stays on the first thread.
func readClock() {
	traced()
	spin()
}

func init() {
	if os.Args[1] == "clock" {
		runtime.LockOSThread()
	}
}

//go:noinline
func spin() {
	for {
		time.Now()
		// Only a signal can preempt a loop that makes no call.
		for i := 0; i < 500; i++ {
			turns++
		}
	}
}

// Leaves each kind of the runtime's threads with nothing to do.
func parkOnly() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	runtime.LockOSThread()
	traced()
	for {
		time.Sleep(pause)
	}
}

func main() {
	if len(os.Args) > 2 && os.Args[2] == "once" {
		pause = time.Hour
	}
	for {
		scenes[os.Args[1]]()
	}
}
