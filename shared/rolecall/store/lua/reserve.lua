-- Reserves a name for an attempt, such as that of a run which others need not repeat, or `frees` it.
-- Gives 0 while another attempt that is still alive has it.
local reserved = key('turn', args.name)
local id, token = unpack(cmsgpack.unpack(call('GET', reserved) or cmsgpack.pack({'', ''})))
if token ~= args.token and call('HGET', key('attempt', id), 'token') == token then return 0 end
call('DEL', reserved)
if not args.frees then call('SET', reserved, cmsgpack.pack({args.id, args.token}), 'EX', 86400) end
return 1
