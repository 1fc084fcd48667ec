asyncapi: 3.1.0
info:
  title: recsys-stream
  version: "1"
  description: The topics that trackers and consumers use, under their default names. Read them with `read_committed`.
defaultContentType: application/json
servers:
  local:
    host: 127.0.0.1:9092
    protocol: kafka
channels:
  usageEvents:
    address: usage-events
    description: Any key, or none, is correct. Keying by user, with Java's partitioner, is fastest.
    messages:
      record:
        payload:
          $ref: schemas/usage-event.json
  items:
    address: items
    description: Compacted, and keyed by item. A null value deletes the entry. A part of an entry has a key of its own.
    messages:
      record:
        payload:
          $ref: schemas/catalog-entry.json
  recommendations:
    address: recommendations
    description: Compacted, and keyed by `<platform>:<user>`. A null value deletes the list.
    messages:
      record:
        payload:
          $ref: schemas/recommendations.json
  neighbors:
    address: recsys-neighbors
    description: Compacted, and keyed by `<platform>:<item>`. A null value deletes the list.
    messages:
      record:
        payload:
          $ref: schemas/neighbors.json
  next:
    address: recsys-next
    description: What comes next. Compacted, and keyed by `<platform>:<item>`. A null value deletes the list.
    messages:
      record:
        payload:
          $ref: schemas/neighbors.json
  deadLetters:
    address: recsys-dead-letters
    description: Kept for 7 days.
    messages:
      record:
        payload:
          $ref: schemas/dead-letter.json
operations:
  receiveUsageEvents:
    action: receive
    channel:
      $ref: "#/channels/usageEvents"
  receiveItems:
    action: receive
    channel:
      $ref: "#/channels/items"
  sendRecommendations:
    action: send
    channel:
      $ref: "#/channels/recommendations"
  sendNeighbors:
    action: send
    channel:
      $ref: "#/channels/neighbors"
  sendNext:
    action: send
    channel:
      $ref: "#/channels/next"
  sendDeadLetters:
    action: send
    channel:
      $ref: "#/channels/deadLetters"
