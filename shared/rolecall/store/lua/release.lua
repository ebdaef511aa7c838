-- Takes from each ready set as many attempts as the role has free slots, and returns their messages.
-- Celery never holds a backlog, so order is ours to decide.
local slots = {}
for _, id in ipairs(call('ZRANGEBYSCORE', key('alive'), exact(now), '+inf')) do
  local member = cjson.decode(call('HGET', key('members'), id))
  slots[member.role] = (slots[member.role] or 0) + member.slots
end

local released = {}
for role, total in pairs(slots) do
  -- A manager runs its own tasks, so it takes no more of them than it has room for itself.
  local free = role == 'manager' and args.own_slots
    or total - call('ZCARD', key('leases', role)) - call('ZCARD', key('sent', role))
  if free > 0 then
    local popped = call('ZPOPMIN', key('ready', role), math.min(free, args.most))
    for index = 1, #popped, 2 do
      call('ZADD', key('sent', role), exact(now), popped[index])
      table.insert(released, call('HGET', key('attempt', popped[index]), 'message'))
    end
  end
end
return released
