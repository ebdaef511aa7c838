-- Gives an upload its name, unless Redis has lost some of it on the way. It keeps its expiry.
-- It takes the place of a blob that the storage has lost, and is then held as that was.
local upload, blob = key('upload', args.upload), key('blob', args.name)
if call('HLEN', upload) == args.fields and (args.is_lost or not is_whole(args.name)) then
  local earlier_parts = parts_of(args.name)
  discard('blob', args.name)
  call('RENAME', upload, blob)
  if call('HEXISTS', key('holders'), args.name) == 1 then
    call('PERSIST', blob)
    call('ZADD', key('movable'), exact(now), 'blob:' .. args.name)
    for _, part in ipairs(parts_of(args.name)) do hold_blob(part) end
    for _, part in ipairs(earlier_parts) do let_go(part) end
  end
end
call('UNLINK', upload)
return call('EXISTS', blob)
