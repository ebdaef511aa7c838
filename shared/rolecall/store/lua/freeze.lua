-- Holds up every other script for some seconds, unless someone else does. With no seconds, lets them go on.
local holder = call('GET', key('frozen'))
if holder ~= (args.is_renewal and args.token) then return nil end
call('DEL', key('frozen'))  -- for a Redis that is full
if args.seconds > 0 then call('SET', key('frozen'), args.token, 'EX', args.seconds) end
call('SET', key('turn', 'backup'), args.token, 'EX', args.copying_seconds)  -- the trash stays meanwhile
return 1
