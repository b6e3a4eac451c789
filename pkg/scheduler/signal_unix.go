//go:build unix

package scheduler

import (
	"os"
	"os/signal"
	"syscall"
)

// onDebugSignal calls handle at each SIGUSR2, on which upstream checks its own cache too.
func onDebugSignal(handle func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR2)
	go func() {
		for range signals {
			handle()
		}
	}()
}
