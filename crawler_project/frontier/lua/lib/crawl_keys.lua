-- The frontier's keys that the whole crawl shares.
local key = {
  manifest = P .. 'manifest', -- hash: what is fixed for the crawl, and its latest settings
  workers = P .. 'workers',   -- hash: worker -> when it was last heard, and what it said
  loaders = P .. 'loaders',   -- sorted set: worker -> until when it counts as loading seeds
  control = P .. 'control',   -- hash: what workers watch; `revision` rises with every change
  tuning = P .. 'steering',   -- string that expires: someone has just tuned the revisit price
  log = P .. 'log',           -- stream: one event an attempt
  totals = P .. 'totals',     -- hash: outcomes, and links refused before they reached Redis
  run_counts = P .. 'run_counts', -- hash: the counts as the run began, and its verdict
  gone = P .. 'gone',         -- hash: the first URLs that the run has withdrawn -> the reason
  logged = P .. 'logged:',    -- string for a batch, that expires: it is in the log
  budget = P .. 'budget',     -- hash: BUDGET_PAGES, and the pages counted against it
  reserved = P .. 'promised', -- sorted set: fetch id -> when it reserved a page of the budget
  holders = P .. 'holders',   -- hash: such a fetch id -> the token of its latest lease
  costs = P .. 'costs:',      -- sorted set for a cause: host and pattern -> pages that it cost
  inherited = P .. 'inherited:', -- hash for a cause: the part of such a score that is not its own
}
