-- One call of the run log, as one atomic step. `docs/transports.md` has the stored format.
local events, lease, stop, watched = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call, keep, id = ARGV[1], ARGV[2], ARGV[3]
local MOMENT, STOP_LIFETIME = 2000, 30000

-- A full Redis refuses a script's first write if that takes memory, and allows all after it.
-- So a run can still be watched, stopped and ended there, but not begun or grown.
local function allow_when_full()
  redis.call('DEL', events .. ':none')
end

---@param key string
---@param lifetime integer in milliseconds
local function mark(key, lifetime)
  if redis.call('PTTL', key) < lifetime * 0.75 then
    allow_when_full()
    redis.call('SET', key, 1, 'PX', lifetime)
  end
end

local is_known = redis.call('EXISTS', events) == 1
if not is_known and call ~= 'create' then
  return false
end
-- The lease has the newest entry's id, since reading that entry would copy all of its events.
local newest = '0-1'
if is_known then
  newest = string.match(redis.call('GET', lease) or '', '%d+%-0')
    or redis.call('XREVRANGE', events, '+', '-', 'COUNT', 1)[1][1]
end
local last, sequence = string.match(newest, '(%d+)%-(%d+)')
local is_closed = sequence == '2'
---@type string[][]
local page = {}

local function note_write()
  redis.call('PEXPIRE', events, keep)
  redis.call('SET', lease, last .. '-0', 'PX', MOMENT)
end

if call == 'create' and not is_known then
  redis.call('XADD', events, '0-1', 'version', 1)
  note_write()
elseif call == 'append' and not is_closed then
  if id == last and ARGV[4] then
    if ARGV[6] == '1' then
      allow_when_full()
    end
    last = ARGV[4]
    redis.call('XADD', events, last .. '-0', 'frames', ARGV[5], 'last', ARGV[6])
  end
  note_write()
elseif call == 'close' and not is_closed and id == last then
  redis.call('DEL', lease)
  redis.call('XADD', events, last .. '-2', 'frames', '')
  redis.call('PEXPIRE', events, keep)
  is_closed = true
elseif call == 'stop' then
  mark(stop, STOP_LIFETIME)
elseif call == 'read' then
  mark(watched, MOMENT)
  -- One entry at a time, since any of them may be megabytes long.
  local room = tonumber(ARGV[4]) or 0
  while room > 0 and tonumber(id) < tonumber(last) do
    local entry = redis.call('XRANGE', events, id .. '-3', '+', 'COUNT', 1)[1]
    local fields = entry[2]
    id = string.match(entry[1], '%d+')
    page[#page + 1] = { id, fields[2], fields[4] or '' }
    room = room - #fields[2]
  end
end

---@param key string
---@return integer
local function exists(key)
  return redis.call('EXISTS', key)
end
return { last, is_closed and 1 or 0, exists(stop), exists(lease), exists(watched), page }
