-- Adds a token, or with no `record` revokes it. Gives 1 if another token had that name.
local stored = call('HGETALL', key('tokens'))
for index = 1, #stored, 2 do
  if stored[index] ~= args.digest and cjson.decode(stored[index + 1]).name == args.name then
    if not args.record then call('HDEL', key('tokens'), stored[index]) end
    return 1
  end
end
if args.record then call('HSET', key('tokens'), args.digest, args.record) end
return 0
