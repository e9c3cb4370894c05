-- Some of the leases whose download has not ended. A: { cursor }
-- Result: [next cursor, [[token, host, short form]]]
--include partition
local scan, found = call('HSCAN', key.jobs, A.cursor, 'COUNT', 200), {}
for i = 1, #scan[2], 2 do
  local token, job = scan[2][i], cmsgpack.unpack(scan[2][i + 1])
  if job.member and not job.released and tonumber(call('ZSCORE', key.deadlines, token) or 0) > now then
    found[#found + 1] = { token, job.host, string.sub(job.member, 9) }
  end
end
return finish({ scan[1], found })
