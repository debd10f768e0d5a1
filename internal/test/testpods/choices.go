package testpods

func labelsAndAnnotations() choices {
	return choices{
		ordinary: []string{
			"", "", "",
			`"annotations": {"a": "b"}`,
			`"annotations": {"trustbundle.github.io/exclude": "app, first"}`,
			`"annotations": {"kubectl.kubernetes.io/default-container": "logs"}`,
			`"annotations": {"trustbundle.github.io/mount-path": "/data/tls", "trustbundle.github.io/slots": "3"}`,
			`"annotations": {"trustbundle.github.io/mount-path": "/etc/trustbundle/x", "trustbundle.github.io/slots": "065"}`,
			`"annotations": {"trustbundle.github.io/mount-path": "/etc/ssl/certs", "trustbundle.github.io/slots": "64"}`,
			`"annotations": {"trustbundle.github.io/with-env": "PIP_CERT, A=b,JAVA_TOOL_OPTIONS,SSL_CERT_FILE,PIP_CERT,.."}`,
			`"labels": {"trustbundle.github.io/inject": "disabled"}`,
			`"annotations": {"trustbundle.github.io/with-dir": "/opt/jdk, /etc/ssl,relative,/a/../b,/opt/jdk/lib,/data/sub,/etc"}`,
			`"annotations": {"trustbundle.github.io/without-dir": "/etc/ssl/certs", "trustbundle.github.io/with-dir": "/etc/ssl"}`,
			`"annotations": {"kubernetes.io/limit-ranger": "set"}`,
			`"annotations": {"trustbundle.github.io/without-env": "DENO_CERT , NOT_OURS,SSL_CERT_DIR"}`,
		},
		awkward: []string{
			`"annotations": {"trustbundle.github.io/exclude": "first,second,init,app,proxy,logs,llm-worker"}`,
			`"annotations": {"trustbundle.github.io/mount-path": "/chosen"}`,
			`"annotations": {"trustbundle.github.io/mount-path": "relative"}`,
			`"annotations": {"trustbundle.github.io/without-env": "SSL_CERT_FILE, STARGATE_TLS_CERT_PATH"}`,
			`"annotations": {"trustbundle.github.io/without-env": "NOT_OURS,SSL_CERT_DIR"}`,
			`"annotations": {"trustbundle.github.io/wiring": "v9"}`,
			`"annotations": {"kubernetes.io/config.mirror": "1"}`,
			`"uid": "stored"`,
		},
	}
}

func volumes() choices {
	const usual = `"volumes": [{"name": "v", "emptyDir": {}}]`
	return choices{
		ordinary: []string{
			usual, `"volumes": [{"name": "v", "configMap": {"name": "c"}}]`, `"volumes": [{"name": "v", "hostPath": {"path": "/h"}}]`,
			`"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "s"}}, {"configMap": {"name": "c"}}]}}]`,
			`"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "s"}}, {"serviceAccountToken": {"path": "t"}}]}}]`,
		},
		awkward: []string{
			usual, usual, "",
			`"volumes": [{"name": "v", "emptyDir": {}}, {"name": "nvcf-trust-merged-certs", "emptyDir": {}}]`,
			`"volumes": [{"name": "v", "emptyDir": {}}, {"name": "nvcf-trust-installer", "emptyDir": {}}]`,
		},
	}
}

func podSettings() choices {
	return choices{
		ordinary: []string{
			"", "",
			`"securityContext": {"runAsUser": 0}`,
			`"securityContext": {"runAsUser": 1000}`,
			`"nodeSelector": {"kubernetes.io/os": "windows"}`,
			`"resources": {"limits": {"cpu": 64, "memory": "64Gi"}}`,
			`"runtimeClassName": "kata-qemu"`, `"runtimeClassName": "katana"`, "",
		},
		awkward: []string{
			`"restartPolicy": "Never"`,
			`"resources": {"limits": {"cpu": "5m"}}`,
			`"resources": {"requests": {"memory": "64Gi"}, "limits": {"cpu": 64, "memory": "64Gi"}}`,
		},
	}
}

func pullSecrets() choices {
	return choices{ordinary: []string{
		"",
		`"imagePullSecrets": [{"name": "own"}]`,
		`"imagePullSecrets": [{"name": "ours"}]`,
	}}
}

func images() choices {
	return choices{
		ordinary: []string{
			`"image": "app:1"`, `"image": "app:1"`, `"image": "app:1"`, `"image": "auto"`,
			`"image": "app:2", "imagePullPolicy": "Never", "workingDir": "/srv", "envFrom": [{"prefix": "A_", "secretRef": {"name": "s"}}]`,
		},
		awkward: []string{`"image": "other:2"`, `"image": "other:latest", "imagePullPolicy": "Always"`},
	}
}

func variables() choices {
	return choices{
		ordinary: []string{
			"",
			`"env": []`,
			`"env": [{"name": "PATH", "value": "/opt/bin"}, {"name": "JAVA_HOME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]`,
			`"env": [{"name": "JAVA_HOME", "value": "$(JDK)"}]`,
			`"env": [{"name": "JAVA_OPTS", "value": "-Xmx1g -Djavax.net.ssl.trustStore=/own"}], "args": ["-Djavax.net.ssl.trustStore=$(A)"]`,
			`"command": ["java", "-Djavax.net.ssl.trustStore=/own"], "args": ["-Djavax.net.ssl.trustStorePassword=p", "-jar"]`,
			`"env": [{"name": "A", "value": "b"}, {"name": "SSL_CERT_FILE", "value": "/own"}]`,
			`"env": [{"name": "SSL_CERT_DIR", "value": "/etc/trustbundle"}]`,
			`"env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-Djavax.net.ssl.trustStore=/own"}]`,
			`"env": [{"name": "CURL_CA_BUNDLE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]`,
		},
		awkward: []string{
			`"env": [{"name": "STARGATE_TLS_CERT_PATH", "value": "/own"}]`,
			`"env": [{"name": "STARGATE_TLS_CERT_PATH", "value": "/etc/ssl/certs/ca-certificates.crt"}]`,
			`"env": [{"name": "AWS_CA_BUNDLE", "value": "/own"}]`,
			`"env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-Xmx1g"}]`,
		},
	}
}

func mountPaths() choices {
	return choices{
		ordinary: []string{
			"", "", "", "", "", "", "", "", "", "", "", "",
			"/data", "/etc/ssl/certs", "/etc//ssl/certs/", "/etc/ssl", "/etc/ssl/certs/own.pem", "/etc/ssl/certs2", "/var/lib", "/etc/pki",
			"", "", "", "", "/etc/pki/tls/certs/own.pem", "/etc/ssl/certs/java", "/../a/b/../../etc/ssl/.", "/etc/ssl/../other", "/var/run/secrets/x",
		},
		awkward: []string{"", "", "", "", "/etc/trustbundle", "/data/../etc/ssl"},
	}
}

func resources() choices {
	return choices{ordinary: []string{
		"",
		`"resources": {"requests": {"cpu": "0.5"}}`,
		`"resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": 1, "memory": "24Mi"}}`,
		`"resources": {"limits": {"memory": "8Mi"}}`,
		`"resources": {"limits": {"cpu": 2, "memory": "1Gi"}}`,
		`"resources": {"requests": {"cpu": "100m", "memory": "2G"}, "limits": {"memory": "3Gi", "example.com/gpu": 1}}`,
	}}
}

func securityContexts() choices {
	return choices{ordinary: []string{
		"", "",
		`"securityContext": {"privileged": true, "runAsNonRoot": false, "runAsUser": 0, "seLinuxOptions": {"level": "s0"}}`,
		`"securityContext": {"readOnlyRootFilesystem": true, "runAsGroup": 5, "seccompProfile": {"type": "Localhost", "localhostProfile": "p"}}`,
		`"securityContext": {"capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN", "CHOWN"]}}`,
	}}
}
