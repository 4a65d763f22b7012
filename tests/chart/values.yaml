image: app:1
mode: slow
# Left out of the manifest when null.
replicas: 2
memory: null
db: true
