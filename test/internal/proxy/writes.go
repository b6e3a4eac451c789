package proxy

import (
	"errors"
	"net/http"
	"net/http/httptest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Fate is what becomes of a write.
type Fate string

// The fates.
const (
	Passed Fate = "passed on"
	// Throttled has no Retry-After, with which client-go would hide it from its caller.
	Throttled     Fate = "answered with 429"
	Failed        Fate = "answered with 500"
	AppliedFailed Fate = "applied, and answered with 500"
)

// JudgeWrites has a function choose the fate of each write from now on, one at a time. With nil, all pass.
func (p *Proxy) JudgeWrites(judge func(*http.Request) Fate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.judge = judge
}

func (p *Proxy) fateOf(r *http.Request) Fate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.judge == nil {
		return Passed
	}
	return p.judge(r)
}

func (p *Proxy) serveWrite(w http.ResponseWriter, r *http.Request) {
	switch p.fateOf(r) {
	case Passed:
		p.upstream.ServeHTTP(w, r)
	case Throttled:
		refuse(w, apierrors.NewTooManyRequests("the test's proxy is busy", 0))
	case AppliedFailed:
		p.upstream.ServeHTTP(httptest.NewRecorder(), r)
		fallthrough
	case Failed:
		refuse(w, apierrors.NewInternalError(errors.New("the test's proxy lost the answer")))
	}
}
