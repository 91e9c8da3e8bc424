"""Bounds on input that every entry point shares.

They bound the memory of one review. A cache outlives the review, so none may hold more than a short piece of
an object's text.
"""

MIB = 1024 * 1024

# A review holds the new and the old object, and the API server takes 3 MiB for each.
REVIEW_BYTES = 8 * MIB
# What the API server takes in one request.
OBJECT_BYTES = 3 * MIB
FILE_BYTES = 64 * MIB
# What the API server allows in the data of a Secret or ConfigMap.
SECRET_DATA_BYTES = MIB
# What it allows in all the annotations of an object.
ANNOTATION_BYTES = 256 * 1024
# A 1 MiB CustomResourceDefinition has about 40,000 values.
JSON_VALUES = 700_000
JSON_COLLECTIONS = 150_000
# The deepest real objects, CustomResourceDefinitions, reach about 60.
NESTING = 200
# Values that the aliases of one file may stand for, in all.
ALIAS_EXPANSION = 1_000_000
# Rounds of all loops, nested ones included, on one object.
LOOP_ITERATIONS = 10_000
# Rounds of all CEL macros on one object. Kubernetes' cost limit stops one expression at about as many.
CEL_ITERATIONS = 300_000
# The characters of one CEL expression, as in Kubernetes, and the depth of its syntax tree.
# Each `+` or `.field` of a chain is one level, and so is a whole run of `&&` or of `||`.
CEL_LENGTH = 100_000
CEL_NESTING = 100
# The CPU time of all rules on one object. As much again is left for reading the review and replying.
RULE_SECONDS = 1
# The values that all rules build for one object, including those that they throw away.
BUILT_BYTES = 64 * MIB

# How often one rule may write in one chain of follow-ups.
CHAIN_TURNS = 8
# How often a follow-up makes the same write for the same reason, if nobody but kubegraft undoes it.
SAME_WRITES = 3
# The objects that rules may create from what they themselves have led to, starting from one trigger.
OFFSPRING = 8

# A regular expression that a policy computes from an object.
COMPUTED_REGEX_LENGTH = 1024
# Matches that one regular expression may replace.
REPLACED_MATCHES = 10_000
# Combinations of namespace labels that the selectors of one Kyverno policy may tell apart.
NAMESPACE_CASES = 64
# Rules that the path of one webhook entry may name, with 8 characters for each.
NAMES_IN_A_PATH = 1_000
# Characters in all the match conditions of one webhook configuration. CEL parses no longer expression,
# and `kubectl apply` has to fit the configuration into an annotation.
CONDITION_LENGTH = 100_000
# Comparisons and map lookups in one match condition. Writes wait while the API server compiles it, which
# takes up to a second for this many. Rules that differ only in their texts share these, unless a glob
# differs.
CONDITION_OPERATIONS = 1_000
# The lookups that one instance of `mutate` makes for PublicData: in all, and of namespaces that it does not
# find. After a quiet time it may make a burst of either at once.
LOOKUPS_PER_SECOND = 50
MISSED_LOOKUPS_PER_SECOND = 10
LOOKUP_BURST = 100

# The different images that the rules may look up for one object, and how long they may wait for them all.
# The API server gives a webhook ten seconds.
IMAGES_IN_A_REVIEW = 32
REGISTRY_SECONDS = 4
# One manifest, config or token.
REGISTRY_ANSWER_BYTES = MIB
# For each registry, in one instance of `mutate`. An image is new until it has been found once.
REGISTRY_CALLS_AT_ONCE = 8
NEW_IMAGES_PER_SECOND = 5
DIGEST_CACHE_SECONDS = 60
FAILURE_CACHE_SECONDS = 10
WAITING_IMAGE_LOOKUPS = 64
KEPT_IMAGES = 2_000
KEPT_IMAGE_CONTENT_BYTES = 8 * MIB
