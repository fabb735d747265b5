/* What random programs are made of. In a pattern:
 *
 *   $v          the new variable
 *   $a          a recent tensor            $b $c   others, that mostly broadcast with it
 *   $d $e       two of its axes            $p      a permutation of them all
 *   $i          an index along $d          $n $m   numbers from 1 to 4
 *   $f          a float                    $t      a dtype
 *   $k          True or False              {x|y}   one of the choices
 *   $w[..]      a new input, with one letter a size: a digit is that axis of $a, L its last, P the
 * one before, D its axis $d, N and M are $n and $m, T is 3, U is 1, and A and B are two random
 * sizes */
#pragma once

#define UNARY_SMOOTH                                                                               \
    "{exp|tanh|sigmoid|sin|cos|erf|erfc|expm1|atan|sqrt|rsqrt|log|log1p|reciprocal|square}"

#define AN_INTEGER                                                                                 \
    "{int(($b > 0).sum())|int($b.long().flatten()[0])|int($b.long().min())|int($b.argmax())|"      \
    "(k - $n)|(k * $n - $a.size($d))|($a.size($d) // $n)|($a.numel() % 5)}"

static const struct {
    int weight;
    const char *pattern;
} statements[] = {
    {14, "$v = $a {+|-|*|*|+|/} $b"},
    {5, "$v = $a {+|-|*|/} {$f|$n|s|k|$a.size($d)}"},
    {3, "$v = ($a * $b) + $c"},
    {3, "$v = $a {+|*} $w[{L|D|LU|AUL|U}]"},
    {8, "$v = torch." UNARY_SMOOTH "($a)"},
    {3, "$v = F.{gelu|silu|softplus|elu|leaky_relu|hardswish}($a)"},
    {4, "$v = torch.{abs|neg|relu|floor|ceil|round|trunc|sign|isnan|isfinite|logical_not}($a)"},
    {3, "$v = torch.{maximum|minimum|logical_and|logical_xor}($a, $b)"},
    {2, "$v = torch.{atan2|fmod|remainder|floor_divide}($a, $b)"},
    {1, "$v = $a.abs() ** {$f|$n|$b}"},
    {2, "$v = $a {&|^|<<|>>|//|%} {$b|$n}"},
    {3, "$v = $a {<|<=|==|!=|>} {$b|$f|0}"},
    {3, "$v = torch.where($a {<|>} {$b|0}, {$a|$b}, {$c|$f})"},
    {1, "$v = $a.masked_fill($b > 0, {$n|float('-inf')})"},
    {1, "$v = $a.clamp(-$n, $m)"},
    {4, "$v = $a.to($t)"},
    {1, "$v = $a.clone()"},

    {5, "$v = $a.{transpose($d, $e)|permute($p)}"},
    {4, "$v = $a.{flatten()|reshape(-1, $n)|reshape($n, -1)|flatten($d)|reshape($a.size($d), -1)}"},
    {3, "$v = $a.{unsqueeze($d)|unsqueeze(-1)|unflatten($d, [$n, -1])|flip($d)|select($d, $i)}"},
    {4, "$v = $a[{$n:|:-$n|::$n|..., $n:|..., :-$n|..., 1::$n|:, :k|k:|..., k:k + $n|:, $n:$m}]"},
    {2, "$v = $a.unsqueeze(0).expand([$n] + list($a.shape))"},
    {1, "$v = $a.{unfold($d, $n, $m)|diagonal(0, $d, $e)|chunk($n, $d)[-1]|roll($n, $d)}"},
    {1, "$v = $a.{triu($n - 2)|tril()|repeat_interleave($n, $d)|tile([$n])}"},
    {3, "$v = torch.{cat|cat|stack}([$a, {$b|$a|$b, $c}], $d)"},
    {2,
     "$v = F.pad($a, [$n - 1, $m - 1{|, $m, 0}]{|, value=$f|, mode='reflect'|, mode='replicate'})"},
    {1, "$v = $a + torch.arange($a.size(-1))"},
    {2, "$v = torch.cat([-$a.chunk(2, $d)[-1], $a.chunk(2, $d)[0]], $d) {|* $b}"},
    {1, "$v = $a.chunk(2, $d)[0] * $a.chunk(2, $d)[-1].sigmoid()"},
    {1, "$v = $a.unflatten(-1, [$n, -1]).transpose({1|-3}, -2){|.flatten(-2)}"},
    {1, "$v = {F.pixel_shuffle($a, 2)|F.pixel_unshuffle($a, 2)|F.unfold($a, 2)|$a.diag_embed()}"},
    {1, "$v = $a.unsqueeze($d) {-|*} $b.unsqueeze($e)"},

    {7, "$v = $a.{sum|sum|mean|amax|amin|any|all|logsumexp}($d, keepdim=$k)"},
    {3, "$v = $a.{sum|mean|amax}([$d, $e], keepdim=$k)"},
    {2, "$v = $a.{sum|mean|max|min}()"},
    {2, "$v = $a {-|/|*} ($a.{sum|mean|amax}($d, keepdim=True))"},
    {2, "$v = $a.{argmax|argmin}($d, keepdim=$k)"},
    {1, "$v = $a.{var|std}($d, correction=0, keepdim=$k)"},
    {1, "$v = $a.clamp(-1, 1).prod($d)"},
    {3, "$v = $a.{softmax|log_softmax}({$d|-1})"},
    {2, "$v = F.layer_norm($a, [$a.size(-1)]{|, $w[L], $w[L]})"},
    {1, "$v = $a * torch.rsqrt(($a * $a).mean({-1|$d}, keepdim=True) + 0.5)"},
    {1, "$v = F.{group_norm($a, {1|$n})|batch_norm($a, $w[1], $w[1].abs() + 1, $w[1], $w[1])}"},
    {1, "$v = F.cross_entropy($a, $b.select(1, 0).long() % $a.size(1), reduction='{none|mean}')"},
    {1, "$v = $a.{max|min}($d)[0] + $b.{sum|argmax}($d)"},
    {2, "$v = $a.{cumsum($d)|cummax($d)[0]}"},
    {1, "$v = $a.{sort($d)[0]|sort($d, $k)[1]|topk($n, $d)[0]|topk($n, $d)[1]}"},

    {2, "$v = $a.index_select($d, $w[A].long().abs() % $a.size($d))"},
    {1, "$v = $a.gather($d, $b.long().abs() % $a.size($d))"},
    {1, "$v = $a[$w[{A|AN}].long() % $a.size(0)]"},
    {1, "$v = $a.scatter_add($d, $b.long() % $a.size($d), $a)"},
    {1, "$v = $a.index_add($d, $w[D].long() % $a.size($d), $a)"},
    {1, "$v = {F.embedding($a.long() % $n, $w[NA])|F.one_hot($a.long() % $n, $n)}"},
    {1, "$v = $a.scatter_reduce($d, $b.long() % $a.size($d), $a, '{amax|amin|mean}')"},
    {1, "$v = {$a[$a > 0]|$a[$b > 0]|($a > 0).nonzero()}"},

    {6, "$v = $a @ $w[{LA|LA|L|0LA}]"},
    {2, "$v = F.linear($a, $w[AL]{|, $w[A]})"},
    {2, "$v = {$a @ $b.transpose(-1, -2)|$a.transpose(-1, -2) @ $b|$w[A0] @ $a}"},
    {2, "$v = F.scaled_dot_product_attention($a, $b, $c, is_causal=$k)"},
    {1, "$v = F.scaled_dot_product_attention($a, $b, $c, $w[PP]{| > -1})"},
    {1, "$v = ($a @ $b.transpose(-1, -2) {* 0.25|/ 3|+ $w[P]}).softmax(-1) @ $c"},
    {2, "$v = {F.gelu|torch.relu|torch.tanh}($a @ $w[LA] {* 0.5|+ $w[A]}) @ $w[AL] {|+ $a}"},
    {1, "$v = $a @ $w[LA] {+|*} $a @ $w[LA]"},
    {1, "$v = $a.float() @ $w[LA].{half()|bfloat16()|to(torch.int8)}.float()"},
    {1, "$v = (($a @ $w[LA]).softmax(-1)) @ $w[AB]"},
    {5, "$v = F.conv2d($a, $w[A1{TT|TT|UU|NM}], {None|$w[A]}, {1|1|2}, {0|1|1|2}, {1|1|2})"},
    {2, "$v = F.conv2d($a, $w[1U{TT|NM}], None, {1|2}, {0|1}, 1, $a.size(1))"},
    {2,
     "$v = F.conv2d(F.conv2d($a, $w[A1{TT|UU}], $w[A], 1, 'same').relu(), $w[1A{TT|UU}], None, 1, "
     "'same') + $a"},
    {1, "$v = F.conv2d($a.repeat(1, $n, 1, 1), $w[A1TT].repeat($n, 1, 1, 1), None, 1, 1, 1, $n)"},
    {1, "$v = F.conv3d($a.unsqueeze(0), $w[A0TNM], None, {1|2}, {0|1})"},
    {1, "$v = F.adaptive_{avg|max}_pool2d($a, {1|$n|[$n, $m]})"},
    {2, "$v = F.conv1d($a, $w[A1N], None, {1|2}, {0|1|2})"},
    {1, "$v = F.conv_transpose2d($a, $w[1ANM], None, {1|2})"},
    {2, "$v = F.{max_pool2d|avg_pool2d}($a, {2|3}, {1|2}, {0|1})"},
    {1, "$v = F.interpolate($a, scale_factor=2.0, mode='{nearest|bilinear}')"},

    {2, "$v = $a.{flatten()[0]|flatten()[-1]|flatten()[:$n]|long().sum()|long().max()}"},
    {1, "$v = $a.long() * {6364136223846793005|-7046029254386353131|2147483647} + $n"},
    {1, "$v = torch.where($b > 0, $a.long(), {9223372036854775807|-9223372036854775807 - 1})"},
    {2, "t = " AN_INTEGER "\n$v = $a[{t:|:t|..., t:|..., :t|t:t + $n|-t::$n|t % $a.size(0)}]"},
    {2, "t = " AN_INTEGER "\n$v = $a + (t {//|%|<|>=|==|&} {$n|-$n|k - $n|$a.size($d)})"},
    {1,
     "t = " AN_INTEGER "\n$v = $a * {min(t, $n)|max(t, -k)|abs(t % 9 - 4)|($n if t > k else 0)}"},
    {1, "t = " AN_INTEGER " % $n\n$v = {$a.roll(t, $d)|F.pad($a, [t, 1 - t])|$a.triu(t - 1)|"
        "$a.repeat_interleave(t, $d)|$a.topk(t, $d)[0]|$a.unsqueeze(-1) * torch.arange(t)}"},
    {1, "$v = $a + (torch.tensor($a.shape) - $n).{prod|sum|max|min}() {//|%|*|<} {$m|-$m|k}"},
    {1, "if " AN_INTEGER " {<|>|==} {$n|-$n|k|int($c.long().min())}:\n    $v = $a + 1\n"
        "else:\n    $v = $a * 2"},

    {3, "$a.{add_|mul_|sub_|copy_}($b)"},
    {2, "$a.{neg_()|relu_()|zero_()|fill_($n)|mul_($n)|masked_fill_($b > 0, $n)}"},
    {3, "$a.{select($d, $i)|narrow($d, $n - 1, $m)|narrow($d, k, 1)}.{fill_($n)|neg_()|add_(1)}"},
    {2, "$a[{1:] = $a[:-1].clone()|..., :-1] += $b[..., 1:].clone()|::2] = $n|k] = $b[0].clone()}"},
    {1, "$a[{$b > 0|$w[N].long() % $a.size(0)}] = $n"},

    {2, "if {$b.flatten()[0] > 0|k > 1|$a.size($d) > 4}:\n    $v = $a * $b\n"
        "else:\n    $v = $b - $a"},
    {1, "if {$b.flatten()[0] > 0|k > 1}:\n    $a.{neg_()|add_($c)}"},
    {2, "$v = $a * $b\nfor i in range({k|$n|40}):\n"
        "    $v = ($v * 0.5) + {$a|$b|i|$v.flip(-1)|$v.mean()}"},
    {1, "$v = $a.clone()\nfor i in range(1, $v.size($d)):\n"
        "    $v.select($d, i).add_($v.select($d, i - 1))"},
    {1, "$v = $a.float() * 1\nt = 0\nwhile t < 5 and $v.abs().sum() > $n:\n"
        "    $v = $v * 0.25\n    t += 1"},
    {1,
     "$v = torch.zeros_like($a)\nfor i in range($a.size(0)):\n    $v[i] = $a[i] + $a[:i].sum(0)"},
    {1, "$v = $a.float()\nfor i in range(k):\n    if i == $n{| and $v.sum() > 0}:\n"
        "        {break|continue}\n    $v = torch.tanh($v @ $w[LL].float())"},
    {1, "t = {$n|True|6364136223846793005} if $b.flatten()[0] > 0 else {$f|s|$m}\n"
        "$v = {($a * t).float()|$a > t|$a.float() - t|$a.long() + int(t % 7)}"},
    {1, "t = 0\nfor i in range({k|$a.size($d)|int(($b > 0).sum()) % 5}):\n"
        "    t = {t + s|max(t, s * i)|t + (i if i % 2 else 0.5)}\n$v = $a.float() {+|*} t"},
    {1, "$v = $a * $b if {$b.flatten()[0] > 0|k > 1} else ($a * $b).detach()\n"
        "$v = $v + $v.requires_grad"},
    {1, "$v = torch.stack([($a[i] * i) for i in range($a.size(0))])"},
    {1, "$v = $a\nu = $b\nfor i in range(k + $n):\n    $v, u = u, ($v + u)"},
};
