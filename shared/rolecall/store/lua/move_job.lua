-- Frees what a job takes in Redis, now that the storage has it. Gives nil if the job has changed meanwhile.
local id, job = args.name, key('job', args.name)
local version, stored = unpack(call('HMGET', job, 'version', 'stored'))
if not version or version ~= args.version or stored or not is_at_rest(id) then return nil end
if not rescue(args.stored) then return nil end

for _, field in ipairs(args.leaving) do call('HDEL', job, field) end
local staying = call('HGETALL', job)
delete_content(id)
call('DEL', job)  -- a hash that is made anew is smaller
call('HSET', job, 'stored', args.stored, 'index_at', args.index_at, 'size', args.size, unpack(staying))
call('ZREM', key('movable'), 'job:' .. id)
return 1
