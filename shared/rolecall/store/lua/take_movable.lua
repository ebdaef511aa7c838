-- Gives the kind and the name of what has waited longest to leave Redis, and a name for its object.
-- Other managers leave it alone for a while, and the object is trash unless the move is completed in time.
local RETRY_SECONDS, UPLOAD_SECONDS = 20, 3600

local due = call('ZRANGEBYSCORE', key('movable'), '-inf', exact(now - args.least_age), 'LIMIT', 0, 50)
for _, item in ipairs(due) do
  local kind, name = item:match('^(%a+):(.*)$')
  local is_wanted = kind == 'job' and call('ZSCORE', key('ended'), name) or call('HGET', key('holders'), name)
  if not is_wanted or call('HEXISTS', key(kind, name), 'stored') == 1 then
    call('ZREM', key('movable'), item)
  elseif kind == 'blob' or is_at_rest(name) then
    local stored = name .. '.' .. args.token
    call('ZREM', key('movable'), item)  -- for a Redis that is full
    call('ZADD', key('movable'), exact(now + RETRY_SECONDS), item)
    call('ZADD', key('trash'), exact(now + UPLOAD_SECONDS), stored)
    return {kind, name, stored}
  else
    call('ZREM', key('movable'), item)
    call('ZADD', key('movable'), exact(now), item)
  end
end
