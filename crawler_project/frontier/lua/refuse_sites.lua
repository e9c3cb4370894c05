-- Refuses links to sites outside a scope that names sites. It reads the scope of any partition, so
-- it is only for a single server.
-- A: [the site's partition, domain, hostname, its number of links, ...]
-- Result: for each site, whether it is refused
--include scope
local refused = {}
for at = 1, #A, 4 do
  local partition, domain, hostname, links = unpack(A, at, at + 3)
  local is_outside = scope_names_sites()
    and call('SISMEMBER', partition .. 'scope', site_of(domain, hostname)) == 0
  if is_outside then count('refused/out-of-scope', links) end
  refused[#refused + 1] = is_outside
end
return finish(refused)
