-- Gives the number to go on from, or '' at the end, and then the state of each job that matches.
-- Like find.lua, it looks at only so many.
local index = args.batch and key('batch', args.batch) or key('jobs')
local seen = call('ZREVRANGEBYSCORE', index, args.below, '-inf', 'LIMIT', 0, args.most_sifted)
local found = {#seen == args.most_sifted and call('ZSCORE', index, seen[#seen]) or ''}
for _, id in ipairs(seen) do
  if has_words(id, args.words) then table.insert(found, call('HGET', key('job', id), 'listed')) end
end
return found
