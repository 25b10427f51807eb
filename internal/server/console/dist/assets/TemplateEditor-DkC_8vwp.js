import{At as e,Et as t,L as n,Mt as C,Pr as o,Rr as a,T,Tt as s,an as c,bn as l,ft as u,ht as d,in as f,jt as p,k,rr as h,un as g,vt as _,w,x,y}from"./index-BpZ8awlR.js";import{t as b}from"./Bench-CW1WqXcf.js";import{n as S,r,t as v}from"./useDocumentDraft-JoS5g2UV.js";import{i,n as E,r as D,t as O}from"./usePreview-DCoePu5X.js";import{t as m}from"./values-kF6eGAHT.js";import{t as A}from"./Review-CUrBi4WR.js";import{n as j,t as M}from"./ReadOnly-BEh0E_w1.js";import{t as N}from"./SaveBar-CyB0OVUg.js";import{t as P}from"./Snippet-D_jE3EW6.js";var F=a(o(),1),I=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,L=[`spec`,`version`],R=[`spec`,`comment`];function z(e,t){let n=new r(e).with(L,String(t)).with(R,void 0),[,C]=n.linesOf(L);return n.text.split(`
`).toSpliced(C,0,`  comment: ""`).join(`
`)}var B=h();function V(){let{name:t,version:o}=C({from:`/edit/template`}),[a,s]=[u(`template`,t,I,Number(o??0)),d()],c=`template ${t??``} ${o??``}`,[l,f]=[n(`publish`),j(`template`,t)];return B.jsx(x,{title:t?`New version of ${t}`:`New template`,under:t?B.jsx(e,{to:`/templates/$name`,params:{name:t},children:t}):B.jsx(e,{to:`/templates`,children:`Templates`}),children:f?B.jsx(M,{lock:f}):l?B.jsx(T,{query:s,children:e=>B.jsx(T,{query:a,children:n=>B.jsx(H,{id:c,of:t,stored:n,templates:e},c)})}):B.jsx(w,{children:`Writing a template takes the role author.`})})}function H({id:e,of:n,stored:C,templates:o}){let a=Math.max(0,...o.filter(({metadata:e})=>e.name===n).map(({spec:e})=>e.version)),c=n?a+1:void 0,{draft:d,text:k,base:h,lost:w,set:x,setText:j}=function(e,t,n){let C=v(e,t),{text:o,base:a}=F.useMemo(()=>n?function(e,t,n){let C=new r(t),o=C.textAt(L);if(o===String(n))return{text:e,base:t};let a=new r(e);return!a.readable||!C.readable?{text:e,base:t}:{text:a.textAt(L)===o?a.with(L,String(n)).text:e,base:C.with(L,String(n)).text}}(C.text,C.base,n):{text:C.text,base:C.base},[C.text,C.base,n]);return{...C,text:o,base:a,setText:e=>C.set(e,a)}}(e,F.useMemo(()=>c?z(C,c):C,[C,c]),c),M=u(`template`,n,I,a),P=F.useMemo(()=>c&&M.data?z(M.data,c):h,[M.data,c,h]),[R,V]=F.useState({}),[H,W]=F.useState({}),[G,K]=F.useState(),q=p(),J=E(e=>({text:k,values:m(R,e),searches:H}),async({text:e,values:n,searches:C},o)=>{let a={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:n}};return t(_.POST(`/v1/previews/cluster`,{signal:o,body:{cluster:a,searches:C,draft:await s(e)}}))}),Y=new r(k).textAt([`metadata`,`name`]),X=o.some(({metadata:e,status:t})=>e.name===Y&&t.clusters>0),Z=e=>()=>void s(k).then(t=>K({file:t,publish:e})),Q={what:`${n} v${a}`,base:h,mine:k,theirs:Y===n?P:h};return B.jsxs(B.Fragment,{children:[B.jsx(S,{...Q,onMerge:x}),B.jsxs(`div`,{className:`split`,children:[B.jsx(b,{text:k,onChange:j,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:J.answer}),B.jsx(y,{title:`Preview`,children:B.jsx(D,{preview:J,children:e=>B.jsxs(f,{defaultValue:`form`,children:[B.jsxs(f.List,{mb:`md`,children:[B.jsx(f.Tab,{value:`form`,children:`Form`}),B.jsx(f.Tab,{value:`manifests`,children:`Manifests`})]}),B.jsxs(f.Panel,{value:`form`,children:[e.length===0&&B.jsx(l,{c:`dimmed`,children:`There are no fields to show.`}),B.jsx(i,{entries:e,values:R,errors:O(J.answer),onChange:({key:e},t)=>V({...R,[e]:t}),onSearch:(e,t)=>W({...H,[e]:t})})]}),B.jsx(f.Panel,{value:`manifests`,children:B.jsx(U,{preview:J})})]})})})]}),B.jsxs(N,{draft:d,lost:w,children:[B.jsx(g,{variant:`filled`,onClick:Z(!0),children:`Publish…`}),X&&B.jsx(g,{onClick:Z(!1),children:`What would this draft do to the fleet?`})]}),G&&(G.publish?B.jsx(A,{title:`Publish ${Y}`,verb:`Publish`,change:{files:[G.file]},onClose:()=>K(void 0),onStarted:d.discard,onReleased:()=>void q({to:`/templates/$name`,params:{name:Y}}),children:B.jsx(T,{query:M,children:()=>B.jsx(S,{...Q})})}):B.jsx(A,{title:`If all its clusters moved to this draft`,change:{files:[G.file],upgrade:{}},onClose:()=>K(void 0)}))]})}function U({preview:{answer:e,pending:t}}){if(!e)return B.jsx(l,{c:`dimmed`,children:`They appear again once a preview succeeds.`});let n=e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`;return B.jsxs(c,{gap:`xs`,"aria-busy":t,children:[B.jsx(l,{c:`dimmed`,children:t?`Updating… This is from before your latest edit.`:n}),B.jsx(k,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>B.jsx(P,{label:e,text:`# ${e}
${t}`},e))]})}export{V as TemplateEditor};