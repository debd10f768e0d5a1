apiVersion: v2
name: trustbundle-injector
description: Makes every Pod of a labelled namespace trust your private CAs
type: application
version: 5.0.0
appVersion: "5"
kubeVersion: ">=1.21.0-0"
home: https://github.com/trustbundle/installer
keywords: [tls, certificates, admission-webhook]
