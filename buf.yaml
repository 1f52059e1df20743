version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # Enum values are spelled as manifests spell them, so that the JSON people know works in grpcurl.
  except:
    - ENUM_VALUE_PREFIX
    - ENUM_VALUE_UPPER_SNAKE_CASE
# scripts/breaking has the rules for `buf breaking`, which differ by package.
