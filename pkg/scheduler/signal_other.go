//go:build !unix

package scheduler

// onDebugSignal does nothing where there is no SIGUSR2.
func onDebugSignal(func()) {}
