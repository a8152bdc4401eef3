"""How large each input may be. docs/api.md lists them."""

NAME = 200
PATH_STEPS = 500
# A run under way may be longer than one that can be reported.
HISTORY = 10_000
TOOLS = 1000
CONTEXT_KEYS = 256
CONTEXT_TEXT = 2000
TASK_CONTEXT_KEYS = 1024
TEXT = 100_000
EMBEDDING = 4096
BATCH = 10_000
BODY_BYTES = 16 * 2**20
CONFIG_BYTES = 2 * 2**20
# An exporter sends 512 spans at a time, whatever prompts they hold, and never again after a refusal.
TRACE_BYTES = 128 * 2**20
# In one request, or one item of an array. The fullest are a graph of 10,000 steps, and 500 full stages.
JSON_STRUCTURES, JSON_VALUES = 30_000, 600_000
SPANS = 50_000
# In one span, and in all that is round the spans of a request.
TRACE_ENTRIES = 500_000
CANDIDATES = 1000
DECLARED_PATHS = 10_000
# In all the paths of one declaration, or of one list of candidates.
LISTED_STEPS = 100_000
STAGE_CHOICES = 1000
EDGES = 10_000
AVOID = 1000
ATTEMPTS = 10
# More than ATTEMPTS, since a caller may go on after being told to give up.
TRIED = 32
ACTIVE_BLOCKS = 1000
KEYS = 1000
# In the `tasks` of one key or block.
PATTERNS = 50
ERROR_TEXT = 20_000
REASON_TEXT = 2000
AMOUNT = 1e12
PAGE = 1000
# A baseline job stands for 1 / share others.
LEAST_SHARE = 0.0001
RETAIN_DAYS = 36_500
