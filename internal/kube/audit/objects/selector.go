package objects

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// A Selector is one of labels, as kubectl takes it. The zero Selector matches everything.
//
// A workload and its Pods need not have the same labels, so all of both have to be read. To ask
// the API server which of those match would read them a second time.
type Selector struct{ requirements []requirement }

type requirement struct {
	key, operator string
	values        []string
}

var (
	selectorItem = regexp.MustCompile(`(?:[^,(]|\([^)]*\)?)*`)
	existence    = regexp.MustCompile(`^(!?)\s*([-./\w]+)$`)
	comparison   = regexp.MustCompile(`^([-./\w]+)\s*(==|=|!=|<|>)\s*([-.\w]*)$`)
	membership   = regexp.MustCompile(`^([-./\w]+)\s+(in|notin)\s*\(([-.,\w\s]*)\)$`)
)

// ParseSelector reads a selector.
func ParseSelector(text string) (s Selector, err error) {
	if strings.TrimSpace(text) == "" {
		return Selector{}, nil
	}
	for _, item := range selectorItem.FindAllString(text, -1) {
		item = strings.TrimSpace(item)
		if parts := existence.FindStringSubmatch(item); parts != nil {
			s.requirements = append(s.requirements, requirement{key: parts[2], operator: parts[1]})
			continue
		}
		parts := append(comparison.FindStringSubmatch(item), membership.FindStringSubmatch(item)...)
		if parts == nil {
			return Selector{}, hint.With(fmt.Errorf("%q is not a part of a selector", item), `write it as for kubectl, such as "app=web,tier in (a,b)"`)
		}
		values := strings.Split(strings.Join(strings.Fields(parts[3]), ""), ",")
		s.requirements = append(s.requirements, requirement{key: parts[1], operator: parts[2], values: values})
	}
	return s, nil
}

func (s Selector) matches(labels pod.Strings) bool {
	return !slices.ContainsFunc(s.requirements, func(r requirement) bool { return !r.matches(labels) })
}

func (r requirement) matches(labels pod.Strings) bool {
	isAmongValues := labels.Has(r.key) && slices.Contains(r.values, labels.Get(r.key))
	switch r.operator {
	case "":
		return labels.Has(r.key)
	case "!":
		return !labels.Has(r.key)
	case "!=", "notin":
		return !isAmongValues
	case "<", ">":
		number, err := strconv.Atoi(labels.Get(r.key))
		bound, boundErr := strconv.Atoi(r.values[0])
		return err == nil && boundErr == nil && number != bound && number < bound == (r.operator == "<")
	}
	return isAmongValues
}
