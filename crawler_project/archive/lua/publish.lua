-- List a stored file and give its feed entries their ids. Safe to repeat.
-- A: {file, format, size, entries, entries_to_last_original, blocks, refers_to}.
-- Result: the first id.
--include catalog
local row = row_of(A.file)
local first_id = row and row.first_id
  or math.max(tonumber(redis.call('GET', LAST_ID) or 0) + 1, microseconds())
if not row then
  row = {format = A.format, size = A.size, first_id = first_id, entries = A.entries,
    blocks = A.blocks}
  redis.call('HSET', FILES, A.file, cmsgpack.pack(row))
  if A.entries > 0 then
    local last_id = whole(first_id + A.entries - 1)
    redis.call('SET', LAST_ID, last_id)
    redis.call('ZADD', FEED, last_id, A.file)
  end
  if A.entries_to_last_original > 0 then
    redis.call('ZADD', ORIGINALS, whole(first_id + A.entries_to_last_original - 1), A.file)
  end
end
redis.call('ZREM', OPENED, A.file)
redis.call('SREM', EXPIRED, A.file)
redis.call('ZADD', NEEDED, seconds(), A.file)
for _, file in ipairs(A.refers_to) do
  keep(file)
end
return reply(first_id)
