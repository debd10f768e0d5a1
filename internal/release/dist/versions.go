package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// checkBuild holds a program and the chart to the tag of a release, if there is one.
func checkBuild(tag string, program []byte) error {
	if tag == "" {
		return nil
	}
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return err
	}
	text, err := os.ReadFile("charts/trustbundle-injector/Chart.yaml")
	if err != nil {
		return err
	}
	var chart struct {
		AppVersion string `yaml:"appVersion"`
	}
	if err := yaml.Unmarshal(text, &chart); err != nil {
		return fmt.Errorf("Chart.yaml: %w", err) //nolint:staticcheck // That is a file's name.
	}
	return checkVersions(tag, info.Main.Version, chart.AppVersion)
}

// Release N has the tag v0.N.PATCH, since Go would want a new import path for each major version.
var releaseTag = regexp.MustCompile(`^v0\.(\d+)\.\d+$`)

func checkVersions(tag, programVersion, appVersion string) error {
	match := releaseTag.FindStringSubmatch(tag)
	switch {
	case match == nil:
		return fmt.Errorf("the tag %s is not of the form v0.RELEASE.PATCH", tag)
	case programVersion != tag:
		return fmt.Errorf("the tag is %s, but the programs say %s: build from a clean checkout of that tag", tag, programVersion)
	case appVersion != match[1]:
		return fmt.Errorf("the tag %s is of release %s, but the chart's appVersion is %s: change Chart.yaml", tag, match[1], appVersion)
	}
	return nil
}
