// With waits.go, a shared library whose one function is the program.
package main

import "C"

//export RunScene
func RunScene() { main() }
