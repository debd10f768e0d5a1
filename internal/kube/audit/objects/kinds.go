package objects

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
)

// This file decodes the kinds whose fields no other kind has.

func configMapOf(id judge.ID, data []byte) judge.Source {
	var configMap struct{ Data, BinaryData pod.Strings }
	_ = json.Unmarshal(data, &configMap) // What is of the wrong type holds no CAs.
	e := judge.Source{ID: id, Texts: map[string]string{}, PinFile: configMap.Data.Get(wiring.PinKey)}
	for key, raw := range configMap.Data {
		// A Pod may name any key, and the installer reads CAs in many forms.
		const smallestCertificate = 100
		if len(raw) >= smallestCertificate {
			e.Texts[key] = configMap.Data.Get(key)
		}
	}
	for key := range configMap.BinaryData {
		binary, _ := base64.StdEncoding.DecodeString(configMap.BinaryData.Get(key)) // What is left fails to parse.
		e.Texts[key] = string(binary)
	}
	return e
}

func decodeAdmission(id judge.ID, data []byte) ([]judge.Entry, error) {
	var o struct {
		Webhooks []judge.Match
		Spec     struct {
			PolicyName                       string
			MatchConstraints, MatchResources judge.Match
		}
	}
	if err := json.Unmarshal(data, &o); err != nil {
		return nil, fmt.Errorf("%s %q: %w", id.Kind, id.Name, err)
	}
	e := judge.Admitter{ID: id, Exists: true, Matches: append(o.Webhooks, o.Spec.MatchConstraints, o.Spec.MatchResources)}
	if id.Kind == judge.KindBinding {
		e.ID, e.Exists = judge.ID{Kind: judge.KindPolicy, Name: o.Spec.PolicyName}, false
	}
	return []judge.Entry{e}, nil
}
