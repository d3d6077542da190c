// Parks goroutines in every way, then obeys commands. A number parks that many more.
package main

import (
	"fmt"
	"net"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	mutex            sync.Mutex
	written, read    sync.RWMutex
	group            sync.WaitGroup
	never, neverRead = make(chan int), make(chan int)
)

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func descriptor(socket any) (number uintptr) {
	_ = check(socket.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) { number = fd })
	return
}

func inAccept(listener net.Listener) { _, _ = listener.Accept() }
func inRead(peer net.Conn)           { _, _ = peer.Read(make([]byte, 1)) }
func inWrite(peer net.Conn)          { _, _ = peer.Write(make([]byte, 64<<20)) }
func inReceive()                     { <-never }
func inSend()                        { neverRead <- 1 }
func inMutex()                       { mutex.Lock() }
func inReadLock()                    { written.RLock() }
func inWriteLock()                   { read.Lock() }
func inGroup()                       { group.Wait() }
func inSleep()                       { time.Sleep(time.Hour) }
func inCrowd()                       { <-never }

func inSelect() {
	select {
	case <-never:
	case neverRead <- 1:
	}
}

func inCond() {
	cond := sync.NewCond(&sync.Mutex{})
	cond.L.Lock()
	cond.Wait()
}

func inSystemCall() {
	for {
		_ = syscall.Pause()
	}
}

// Waits at one place, a new wait each time.
func inTicks() {
	for {
		time.Sleep(time.Millisecond)
	}
}

// Two of these hand a turn back and forth as fast as they can, each way from its own caller.
func inRally(turns chan int) {
	for {
		serve(turns)
		await(turns)
	}
}

//go:noinline
func serve(turns chan int) { turns <- 1 }

//go:noinline
func await(turns chan int) { <-turns }

func main() {
	listener := check(net.Listen("tcp", "127.0.0.1:0"))
	client := check(net.Dial("tcp", listener.Addr().String()))
	server := check(listener.Accept())
	defer client.Close()
	mutex.Lock()
	written.Lock()
	read.RLock()
	group.Add(1)
	go inAccept(listener)
	go inRead(server)
	go inWrite(server)
	for _, wait := range []func(){inReceive, inSend, inSelect, inMutex, inMutex, inReadLock,
		inWriteLock, inGroup, inSleep, inCond, inSystemCall, inTicks} {
		go wait()
	}
	fmt.Printf("%d %d %p %p %p\n", descriptor(listener), descriptor(server), &mutex,
		&written, &read)
	for {
		var command string
		check(fmt.Scan(&command))
		switch count, _ := strconv.Atoi(command); command {
		case "stacks":
			text := make([]byte, 1<<20)
			fmt.Printf("%q\n", text[:runtime.Stack(text, true)])
			continue
		case "rally":
			turns := make(chan int)
			go inRally(turns)
			go func() { await(turns); inRally(turns) }()
		default:
			for i := 0; i < count; i++ {
				go inCrowd()
			}
		}
		fmt.Println("done")
	}
}
