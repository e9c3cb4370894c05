-- Frees hosts whose downloads have ended, and starts their pauses. Safe to send twice. With a
-- token that has expired it can only lengthen a wait.
-- A: { lease_ms, delay_ms, releases = [{ token, host, ago_ms, response_ms, failed, gone,
--      retry_after_ms }] }
-- Result: { wait_ms }
--include jobs
local SLOWEST = 30000

local function penalise(host, release, ended)
  local wait, cause = release.retry_after_ms, nil
  if wait then
    wait = min(wait, DAY)
    cause = wait > LONGEST_AWAITED and 'long-wait' or nil
  elseif release.failed then
    wait = max(backoff_after(host.failures or 1), release.gone and HOUR or 0)
    cause = release.gone and 'no-such-host' or wait > rules.max_wait_ms and 'errors' or nil
  end
  if wait and ended + wait > (host.penalty_until or 0) then
    host.penalty_until, host.penalty_cause = ended + wait, cause
  end
end

for _, release in ipairs(A.releases) do
  local job = read(key.jobs, release.token)
  if not (job and job.released) then
    local host = edit_host(release.host)
    -- `now` is rounded down, and a pause must never be.
    local ended = now + 1 - release.ago_ms
    local slow = math.ceil(min(rules.delay_factor * release.response_ms, SLOWEST))
    note_request_end(host, ended)
    if job then
      host.lease, host.slow, host.response_ms = nil, slow, release.response_ms
      host.worker_delay = A.delay_ms > rules.delay_ms and A.delay_ms or nil
      host.failures = release.failed and (host.failures or 0) + 1 or nil
      host.fetched = (host.fetched or 0) + 1
      if release.failed then host.errors = (host.errors or 0) + 1 end
      job.released = true
      write(key.jobs, release.token, job)
      call('ZADD', key.deadlines, now + A.lease_ms, release.token)
    else
      host.slow = max(host.slow or 0, slow)
    end
    penalise(host, release, ended)
  end
end
return finish({ wait_ms = soonest_ms() })
