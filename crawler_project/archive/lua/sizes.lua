-- How many bytes of each file the store holds.
-- A: {files}. Result: a size for each, 0 if it is not published.
--include catalog
local sizes = {}
for number, file in ipairs(A.files) do
  local row = row_of(file)
  sizes[number] = row and row.size or 0
end
return reply(sizes)
