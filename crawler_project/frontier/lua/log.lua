-- Appends events to the crawl log and adds to the totals and the costs, once for each batch.
-- A: { batch, events = [JSON], totals = map, costs = [[cause, member, pages, older]],
--      max_events, max_costs, gone = [[URL, reason]], max_gone }
--include crawl_keys

-- The Space-Saving algorithm: in a full set a newcomer replaces the lowest member and inherits
-- its score, so one that keeps coming rises however many others pass through.
local function add_cost(cause, member, pages, older)
  local costs, inherited = key.costs .. cause, key.inherited .. cause
  if pages <= 0 then -- a later visit has undone it
    if older and not call('ZSCORE', costs, member) then member = older end
    local left = call('ZINCRBY', costs, pages, member) - (call('HGET', inherited, member) or 0)
    if left <= 0 then
      call('ZREM', costs, member)
      call('HDEL', inherited, member)
    end
    return
  end
  if not call('ZSCORE', costs, member) and call('ZCARD', costs) >= A.max_costs then
    local lowest = call('ZPOPMIN', costs)
    call('HDEL', inherited, lowest[1])
    call('HSET', inherited, member, lowest[2])
    pages = pages + lowest[2]
  end
  call('ZINCRBY', costs, pages, member)
end

if call('EXISTS', key.manifest) == 1 and call('SET', key.logged .. A.batch, 1, 'NX', 'EX', 60) then
  for _, event in ipairs(A.events) do
    call('XADD', key.log, 'MAXLEN', '~', A.max_events, '*', 'event', event)
  end
  for name, by in pairs(A.totals) do call('HINCRBY', key.totals, name, by) end
  for _, cost in ipairs(A.costs) do add_cost(unpack(cost)) end
  for _, page in ipairs(A.gone) do
    if call('HLEN', key.gone) < A.max_gone then call('HSET', key.gone, unpack(page)) end
  end
end
return reply(true)
