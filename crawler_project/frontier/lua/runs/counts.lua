-- Marks where a run's counts begin, and keeps its verdict.
-- A: { begin = JSON } or { verdict = JSON }, or {} to read. Result: { baseline, verdict, gone }
-- A run that has no verdict is not over, so a worker that begins joins or resumes it.
--include crawl_keys
local kept = call('HMGET', key.run_counts, 'baseline', 'verdict')
if call('EXISTS', key.manifest) == 1 then
  if A.begin and (kept[2] or not kept[1]) then
    call('HSET', key.run_counts, 'baseline', A.begin)
    call('HDEL', key.run_counts, 'verdict')
    call('DEL', key.gone)
    kept = { A.begin, false }
  elseif A.verdict then
    call('HSET', key.run_counts, 'verdict', A.verdict)
  end
end
return reply({ baseline = kept[1], verdict = kept[2], gone = call('HGETALL', key.gone) })
