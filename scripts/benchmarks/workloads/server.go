// server PORT: answers every request with the number of requests so far.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"sync/atomic"
)

func main() {
	var requests atomic.Int64

	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1],
		http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(reply, requests.Add(1))
		})))
}
