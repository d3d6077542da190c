// service SCENARIO [ADDRESS...]: a program whose goroutines wait in one of several ways.
package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"time"
)

var (
	client  = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	ledger  sync.Mutex
	never   = make(chan int)
	narrow  = make(chan int)
	results = make(chan int)
)

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func repeat(goroutines int, work func()) {
	for i := 0; i < goroutines; i++ {
		go func() {
			for {
				work()
			}
		}()
	}
}

func drain(response *http.Response) {
	check(io.Copy(io.Discard, response.Body))
	response.Body.Close()
}

func fetchPrice(url string) {
	drain(check(client.Get(url))) // mark: price
}

func fetchStock(url string) {
	drain(check(client.Get(url))) // mark: stock
}

func query(peer net.Conn) {
	check(peer.Write([]byte("request\n")))
	check(peer.Read(make([]byte, 64))) // mark: query
}

// A transport that offcpu has no layout for: its callers cannot be joined to a connection.
type ClientConn struct{ requests, replies chan int }

func (c *ClientConn) RoundTrip() {
	c.requests <- 1
	<-c.replies // mark: opaque
}

func book() {
	ledger.Lock() // mark: mutex
	time.Sleep(10 * time.Millisecond)
	ledger.Unlock()
}

func submit() {
	narrow <- 1 // mark: channel
}

// A select in the function that a goroutine was started for is how a pool waits for work.
func step(work func()) { work() }

func choose() {
	select { // mark: select
	case <-never:
	case <-time.After(30 * time.Millisecond):
	}
}

func nap() {
	time.Sleep(30 * time.Millisecond) // mark: sleep
}

func gather() {
	var group sync.WaitGroup
	group.Add(1)
	time.AfterFunc(30*time.Millisecond, group.Done)
	group.Wait() // mark: group
}

func poolWorker() {
	for range results {
	}
}

func lockBoth(first, second *sync.Mutex, met *sync.WaitGroup) {
	first.Lock()
	met.Done()
	met.Wait()
	second.Lock() // mark: both
}

func relay(from, to chan int) {
	to <- <-from // mark: relay
}

func soleWorker() {
	for range narrow {
		time.Sleep(60 * time.Millisecond) // mark: sole
		results <- 1
	}
}

func delegate(http.ResponseWriter, *http.Request) {
	narrow <- 1
	<-results
}

func readChild() {
	child := exec.Command("sh", "-c", "sleep 0.1; echo done")
	output := check(child.StdoutPipe())
	child.Start()
	check(io.ReadAll(output)) // mark: child
	child.Wait()
}

func hangEach(listener net.Listener) {
	for {
		go func(client net.Conn) {
			defer client.Close()
			client.Read(make([]byte, 1))
			condition := sync.NewCond(new(sync.Mutex))
			condition.L.Lock()
			condition.Wait() // mark: unanswered
		}(check(listener.Accept()))
	}
}

func selectFor(writer http.ResponseWriter, request *http.Request) {
	switch request.URL.Path {
	case "/quick":
		return
	case "/events":
		writer.(http.Flusher).Flush()
	case "/upgrade":
		client, _, _ := writer.(http.Hijacker).Hijack()
		check(client.Write([]byte("HTTP/1.1 101 Switching Protocols\r\n\r\n")))
		go io.Copy(io.Discard, client)
	}
	select { // mark: handler
	case <-never:
	case <-request.Context().Done():
	}
}

func sleepOn() {
	fmt.Println("ready")
	time.Sleep(time.Hour)
}

// All that a healthy server has parked.
func rest() string {
	listener := check(net.Listen("tcp", "127.0.0.1:0"))
	go http.Serve(listener, http.NotFoundHandler())
	for i := 0; i < 8; i++ {
		go poolWorker()
	}
	go time.Sleep(time.Hour)
	go func() { time.Sleep(time.Hour) }()
	repeat(1, func() { time.Sleep(100 * time.Millisecond) })
	fetchPrice("http://" + listener.Addr().String())
	return listener.Addr().String()
}

func main() {
	addresses, ready := os.Args[2:], ""
	switch os.Args[1] {
	case "http":
		repeat(2, func() { fetchPrice("http://" + addresses[0]) })
		repeat(4, func() { fetchStock("http://" + addresses[1]) })
	case "serve-http2":
		server := httptest.NewUnstartedServer(http.HandlerFunc(
			func(http.ResponseWriter, *http.Request) { nap() }))
		server.EnableHTTP2 = true
		server.StartTLS()
		ready = server.Listener.Addr().String()
	case "http2":
		client.Transport = &http.Transport{ForceAttemptHTTP2: true,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		repeat(1, func() { fetchPrice("https://" + addresses[0]) })
		repeat(1, func() { fetchStock("https://" + addresses[1]) })
	case "socket":
		peer := check(net.Dial("tcp", addresses[0]))
		repeat(1, func() { query(peer) })
	case "opaque":
		for _, address := range addresses {
			peer := check(net.Dial("tcp", address))
			conn := &ClientConn{make(chan int), make(chan int)}
			go io.Copy(signaller(conn.replies), peer)
			go func() {
				for range conn.requests {
					check(peer.Write([]byte("request\n")))
				}
			}()
			repeat(1, conn.RoundTrip)
		}
	case "mutex":
		repeat(9, book)
	case "kinds":
		repeat(1, func() { <-narrow; time.Sleep(10 * time.Millisecond) })
		repeat(3, submit)
		repeat(3, func() { step(choose) })
		repeat(3, nap)
		repeat(3, gather)
	case "locked-both":
		var other sync.Mutex
		var met sync.WaitGroup
		met.Add(2)
		go lockBoth(&ledger, &other, &met)
		go lockBoth(&other, &ledger, &met)
		met.Wait()
		sleepOn()
	case "locked-relay":
		go relay(narrow, results)
		go func() { relay(results, narrow) }()
		sleepOn()
	case "child":
		repeat(1, readChild)
	case "unanswered":
		for _, address := range addresses {
			fetchPrice("http://" + address)
		}
		listener := check(net.Listen("tcp", "127.0.0.1:0"))
		go hangEach(listener)
		ready = listener.Addr().String()
	case "selecting":
		go step(func() { step(func() { step(func() { <-never }) }) })
		ready = httptest.NewServer(http.HandlerFunc(selectFor)).Listener.Addr().String()
	case "hourly":
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt)
		go func() { <-time.After(time.Hour) }()
		fmt.Println("ready")
		<-signals
	case "sole-worker":
		go soleWorker()
		ready = httptest.NewServer(http.HandlerFunc(delegate)).Listener.Addr().String()
	case "crowd":
		go time.Sleep(time.Hour) // Without a timer, Go would end it as deadlocked.
		for i := 0; i < 100000; i++ {
			go poolWorker()
		}
	case "healthy":
		ready = rest()
	}
	fmt.Println("ready", ready)
	var all sync.WaitGroup
	all.Add(1)
	all.Wait()
}

type signaller chan int

func (s signaller) Write(data []byte) (int, error) {
	s <- 1
	return len(data), nil
}
