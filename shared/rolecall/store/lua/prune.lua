-- Deletes jobs that have ended, the oldest first, from the `skip`th on, and the blobs that only they held.
-- Gives how many it deleted, how many it spared, and whether to go on.
local spared = {}
for _, id in ipairs(args.spared) do spared[id] = true end

-- An unfinished job reads the one that it continues, and `apply` reads a whole line of changes.
local function is_needed(id)
  local draft, after, ordered, curating = unpack(call('HMGET', key('job', id), 'draft', 'after', 'ordered', 'curating'))
  local has_changes = draft or (after and call('EXISTS', key('job', after)) == 1)
  for _, heir in ipairs(call('SMEMBERS', key('heirs', id))) do
    if has_changes or call('SISMEMBER', key('open'), heir) == 1 then return true end
  end
  return spared[id] or ordered or curating
end

local function delete(id)
  local job = key('job', id)
  local own_key, batch, after, listed = unpack(call('HMGET', job, 'key', 'batch', 'after', 'listed'))
  for _, index in ipairs({key('ended'), key('jobs'), key('state', listed)}) do call('ZREM', index, id) end
  for _, field in ipairs(call('HKEYS', job)) do
    if field:sub(1, 5) == 'blob:' then let_go(field:sub(6)) end
  end
  delete_content(id)
  discard('job', id)
  call('UNLINK', key('heirs', id))
  if own_key then call('HDEL', key('job-keys'), own_key) end
  if after then call('SREM', key('heirs', after), id) end
  if batch and call('ZREM', key('batch', batch), id) == 1 and call('EXISTS', key('batch', batch)) == 0 then
    call('DEL', key('spend', 'batch-' .. batch))
    call('ZREM', key('batches'), batch)
  end
  return after
end

local deleted, skip = 0, args.skip
for _ = 1, args.most do
  local id, ended = unpack(call('ZRANGE', key('ended'), skip, skip, 'WITHSCORES'))
  local age = id and now - ended
  local is_surplus = args.keep and call('ZCARD', key('ended')) - skip > args.keep
  if not id or age < args.least_age or not (is_surplus or (args.older_than and age >= args.older_than)) then
    return {deleted, skip, 0}
  end
  skip = skip + 1
  -- A job that was spared only for this one's sake goes with it.
  while id and (call('ZRANK', key('ended'), id) or skip) < skip and not is_needed(id) do
    id, deleted, skip = delete(id), deleted + 1, skip - 1
  end
end
return {deleted, skip, 1}
