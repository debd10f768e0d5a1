apiVersion: v2
name: operator
description: Stands in for the NVCA operator's chart, with its default and its rules
version: 1.0.0
