// Computes, allocates and blocks, and writes Go's own profiles of that to the working folder.
package main

import (
	"crypto/sha256"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		log.Fatal(err)
	}
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	if err := pprof.StartCPUProfile(create("cpu")); err != nil {
		log.Fatal(err)
	}
	for round := range 300 {
		block := make([]byte, 1<<20)
		for i := range block {
			block[i] = byte(i * round)
		}
		if sum := sha256.Sum256(block); sum[0] < 32 {
			kept = append(kept, block)
		}
	}
	<-time.After(time.Millisecond)
	pprof.StopCPUProfile()
	runtime.GC()
	for _, name := range []string{"heap", "block"} {
		if err := pprof.Lookup(name).WriteTo(create(name), 0); err != nil {
			log.Fatal(err)
		}
	}
}
