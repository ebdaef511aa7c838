-- Frees a blob's chunks, now that the storage has them. Gives nil if it has been pruned or moved meanwhile.
local blob = key('blob', args.name)
local parts, stored = unpack(call('HMGET', blob, 'parts', 'stored'))
local size = 0
for index = 0, call('HLEN', blob) do size = size + call('HSTRLEN', blob, index) end
if stored or size ~= args.size or call('HEXISTS', key('holders'), args.name) == 0 then return nil end
if not rescue(args.stored) then return nil end

call('UNLINK', blob)
call('HSET', blob, 'stored', args.stored, 'size', args.size, 'parts', parts or cmsgpack.pack({}))
call('ZREM', key('movable'), 'blob:' .. args.name)
return 1
