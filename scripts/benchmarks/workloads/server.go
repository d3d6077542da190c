// server PORT: answers every request with "ok".
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1],
		http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(reply, "ok")
		})))
}
