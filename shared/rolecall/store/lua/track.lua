-- Replaces or deletes the record of a watched issue, if it is still the one that the caller read.
local records = key('watched', args.repository)
local stored = call('HGET', records, args.number)
if (stored and cjson.decode(stored).revision or 0) ~= args.revision then return 0 end
if args.record then call('HSET', records, args.number, args.record) else call('HDEL', records, args.number) end
return 1
