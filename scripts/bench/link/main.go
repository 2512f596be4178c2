// Command link puts a slow network in front of a loopback port, and prints its own port.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"

	"github.com/drover-project/drover/internal/testkit/slowlink"
)

func main() {
	port := flag.Int("to", 0, "the loopback port to forward to")
	megabits := flag.Float64("mbit", 0, "the rate in Mbit/s (default: no limit)")
	roundTrip := flag.Duration("rtt", 0, "the round trip")
	flag.Parse()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	link := slowlink.Link{Target: fmt.Sprint("127.0.0.1:", *port), BytesPerSecond: *megabits * 1e6 / 8, RoundTrip: *roundTrip}
	log.Fatal(link.Serve(listener))
}
