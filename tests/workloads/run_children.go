// Waits for one child after another, while other goroutines come and go on other threads.
package main

import (
	"fmt"
	"os/exec"
	"time"
)

//go:noinline
func runChild() {
	if err := exec.Command("sleep", "0.3").Run(); err != nil {
		panic(err)
	}
}

//go:noinline
func tick() {
	for range time.Tick(5 * time.Millisecond) {
	}
}

func main() {
	go tick()
	fmt.Println("ready")
	for i := 0; i < 400; i++ {
		runChild()
	}
}
