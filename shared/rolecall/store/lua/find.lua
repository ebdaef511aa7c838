-- Gives the number to go on from, or '' at the end, and then the newest jobs below a number that match.
-- It looks at only so many, since Redis serves nobody else meanwhile.
local index = args.batch and key('batch', args.batch) or args.state and key('state', args.state) or key('jobs')
local is_sifted = #args.words > 0 or (args.batch and args.state)

local function matches(id)
  return has_words(id, args.words) and (not args.state or call('HGET', key('job', id), 'listed') == args.state)
end

local most = is_sifted and args.most_sifted or args.limit
local seen = call('ZREVRANGEBYSCORE', index, args.below, '-inf', 'LIMIT', 0, most + 1)
local found = {''}
for place, id in ipairs(seen) do
  if place > most or #found > args.limit then
    found[1] = call('ZSCORE', index, seen[place - 1])
    break
  end
  if not is_sifted or matches(id) then table.insert(found, id) end
end
return found
