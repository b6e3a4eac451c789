package reference

import (
	"fmt"
	"strings"
)

// String shows each GPUPool's free room and slots, for the message of a failed test.
func (m *Model) String() string {
	var lines []string
	for _, pool := range m.cluster.Pools {
		lines = append(lines, fmt.Sprintf("pool %s, valid: %t", pool.Name, m.isValid(pool)))
		wanted, ready := m.wantedSlots(pool), m.ReadySlots(pool)
		for _, buffer := range m.buffers(pool) {
			lines = append(lines, fmt.Sprintf("  buffer %s of lane %s: %d of %d slots of %+v", buffer.Name, buffer.Lane, ready[buffer.Name], wanted[buffer.Name], shapeOf(buffer)))
		}
		for _, n := range m.nodesOf(pool) {
			lines = append(lines, fmt.Sprintf("  node %s: %+v", n.Name, m.siteOf(n)))
		}
	}
	return strings.Join(lines, "\n")
}
