# Put your CA beside this file as corp-ca.pem, and run "URL=https://server.example docker compose up".
services:
  # This copies the installer into a volume, and ends. Any user can write /merged-certs.
  installer:
    image: registry.example/installer:5
    command: [--copy-to, /merged-certs]
    volumes:
      - installer:/merged-certs

  app:
    image: ${APP_IMAGE:-docker.io/library/buildpack-deps:curl}
    depends_on:
      installer: {condition: service_completed_successfully}
    # The installer adds the CA to the image's stores, and then becomes the command.
    entrypoint: [/installer/nvcf-trust-bundle-install, --trust-bundle, /corp-ca.pem, --add-to, /, --]
    command: [curl, --fail, --silent, --show-error, "${URL}"]
    volumes:
      - installer:/installer:ro
      - ./corp-ca.pem:/corp-ca.pem:ro

volumes:
  installer:
